// The HTTP port.
#pragma once

#include <memory>
#include <optional>

#include "server/access/access.h"
#include "server/access/tls_keys.h"
#include "server/http/router.h"
#include "server/os/endpoint.h"
#include "server/service/service.h"

namespace torchdog {

class HttpServer {
 public:
  // Listens, and serves on a thread of its own, which also calls `metrics`. Throws MachineError.
  HttpServer(Service& service, Access& access, Endpoint endpoint, const std::optional<TlsKeys>& tls,
             http::MetricSource metrics);
  // Waits for the service's answers, and gives clients a moment to take them.
  ~HttpServer();

  const Endpoint& endpoint() const { return endpoint_; }

  // Closes the port, and the connections that have no request in progress.
  void StopAccepting();

 private:
  class Impl;
  Endpoint endpoint_;
  std::unique_ptr<Impl> impl_;
};

}  // namespace torchdog
