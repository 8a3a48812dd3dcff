#include <fmt/core.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "common/error.h"
#include "server/os/endpoint.h"

namespace torchdog {

Endpoint Resolved(const Endpoint& endpoint) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(endpoint.host.c_str(), nullptr, &hints, &found); error != 0) {
    throw UsageError(fmt::format("cannot listen on {}: {}", endpoint.Text(), gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> addresses(found, freeaddrinfo);
  // Containers often list ::1 for localhost and have no IPv6.
  const addrinfo* chosen = addresses.get();
  while (chosen->ai_family != AF_INET && chosen->ai_next != nullptr) chosen = chosen->ai_next;
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(chosen->ai_addr, chosen->ai_addrlen, host.data(), host.size(), nullptr, 0,
              NI_NUMERICHOST);
  return {host.data(), endpoint.port};
}

}  // namespace torchdog
