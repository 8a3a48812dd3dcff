// A listening port and its connections, plain or TLS, on one thread. Only network.cc knows Asio.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/access/tls_keys.h"
#include "server/os/endpoint.h"

namespace torchdog::http {

// One operation at a time. Destroying it closes it, and no callback comes after that.
class Socket {
 public:
  virtual ~Socket() = default;

  // The bytes are empty if the connection has ended.
  virtual void Read(std::function<void(std::string_view)> done) = 0;
  virtual void Write(std::string bytes, std::function<void(bool ok)> done) = 0;
  // Tells the client that nothing more will come.
  virtual void EndOutput() = 0;
};

class Network {
 public:
  using Accepted = std::function<void(std::unique_ptr<Socket>)>;

  // Listens. Throws MachineError.
  Network(const Endpoint& endpoint, const std::optional<TlsKeys>& tls);
  ~Network();

  int port() const;

  // Makes every callback, until Quit. `tick` comes a few times a second.
  void Run(Accepted accepted, std::function<void()> tick);
  // The only one that other threads may call.
  void Post(std::function<void()> work);
  void StopAccepting();
  void Quit();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace torchdog::http
