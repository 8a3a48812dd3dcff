// The gRPC port. Only rpc_server.cc knows gRPC.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "server/access/access.h"
#include "server/access/tls_keys.h"
#include "server/os/endpoint.h"
#include "server/service/service.h"

namespace torchdog {

class RpcServer {
 public:
  // Listens, and serves on gRPC's threads. Throws MachineError.
  RpcServer(Service& service, Access& access, const Endpoint& endpoint,
            const std::optional<TlsKeys>& tls);
  // Gives the replies that are on their way a moment to leave.
  ~RpcServer();

  const Endpoint& endpoint() const { return endpoint_; }
  std::vector<Metric> Metrics() const;

  // Brings the health service up to date, and ends overdue calls. Call it a few times a second.
  void Tick();
  // Closes the port. New calls on open connections are refused, in a way that agents retry.
  void StopAccepting();

 private:
  struct Impl;
  Endpoint endpoint_;
  std::unique_ptr<Impl> impl_;
};

}  // namespace torchdog
