// The socket of the gRPC port.
#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "server/os/endpoint.h"

namespace torchdog {

class OwnedFd;

class PortListener {
 public:
  // Takes over a descriptor, which does not block.
  using Accepted = std::function<void(int)>;

  // Throws std::system_error.
  explicit PortListener(const Endpoint& resolved);
  ~PortListener();

  int port() const;

  // Accepts on a thread of its own, until it is destroyed. A connection is closed at once if the
  // process has `most_files` open, or if the database might be left with no descriptor.
  void Start(int most_files, Accepted accepted);

 private:
  std::unique_ptr<OwnedFd> socket_;
  std::jthread thread_;
};

}  // namespace torchdog
