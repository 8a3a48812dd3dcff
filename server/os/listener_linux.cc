#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>

#include "server/os/listener.h"
#include "server/os/owned_fd.h"

namespace torchdog {
namespace {

using namespace std::chrono_literals;

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

SocketAddress SocketAddressOf(const Endpoint& endpoint) {
  const std::uint16_t port = htons(static_cast<std::uint16_t>(endpoint.port));
  SocketAddress address{.v4 = {.sin_family = AF_INET, .sin_port = port}};
  if (inet_pton(AF_INET, endpoint.host.c_str(), &address.v4.sin_addr) == 1) return address;
  address.v6 = {.sin6_family = AF_INET6, .sin6_port = port};
  if (inet_pton(AF_INET6, endpoint.host.c_str(), &address.v6.sin6_addr) == 1) return address;
  throw std::system_error(EADDRNOTAVAIL, std::generic_category());
}

bool TurnOn(int fd, int level, int option) {
  const int on = 1;
  return setsockopt(fd, level, option, &on, sizeof on) == 0;
}

// What the limit leaves after some for the database and the other port.
int SpareFiles() {
  constexpr rlim_t kReserved = 320;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t files = std::min<rlim_t>(limit.rlim_cur, 1 << 30);
  return static_cast<int>(files - std::min(kReserved, files / 2));
}

}  // namespace

PortListener::PortListener(const Endpoint& resolved) {
  const SocketAddress address = SocketAddressOf(resolved);
  socket_ = std::make_unique<OwnedFd>(socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int fd = socket_->get();
  // Accepted sockets inherit TCP_NODELAY.
  if (fd < 0 || !TurnOn(fd, SOL_SOCKET, SO_REUSEADDR) || !TurnOn(fd, IPPROTO_TCP, TCP_NODELAY) ||
      bind(fd, &address.any, sizeof address) != 0 || listen(fd, SOMAXCONN) != 0) {
    throw std::system_error(errno, std::generic_category());
  }
}

PortListener::~PortListener() {
  thread_.request_stop();
  shutdown(socket_->get(), SHUT_RDWR);  // This wakes the thread.
}

int PortListener::port() const {
  SocketAddress address{};
  socklen_t size = sizeof address;
  getsockname(socket_->get(), &address.any, &size);
  return ntohs(address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port);
}

void PortListener::Start(int most_files, Accepted accepted) {
  thread_ = std::jthread([this, most = std::min(most_files, SpareFiles()),
                          accepted = std::move(accepted)](const std::stop_token& stop) {
    std::chrono::steady_clock::time_point next_warning;
    while (!stop.stop_requested()) {
      // An accept that blocks has taken its number already, and that would be out of date.
      pollfd waiting{.fd = socket_->get(), .events = POLLIN};
      poll(&waiting, 1, -1);
      const int fd = accept4(socket_->get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
      if (fd < 0) {
        std::this_thread::sleep_for(10ms);
      } else if (fd < most) {  // The lowest free number is used, so it tells how many are open.
        accepted(fd);
      } else {
        close(fd);
        if (std::chrono::steady_clock::now() < next_warning) continue;
        next_warning = std::chrono::steady_clock::now() + 1min;
        spdlog::warn("{} files are open; closing new gRPC connections", most);
      }
    }
  });
}

}  // namespace torchdog
