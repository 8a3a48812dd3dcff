#include <fmt/core.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>
#include <memory>

#include "common/error.h"
#include "server/os/endpoint.h"
#include "server/os/owned_fd.h"

namespace torchdog {
namespace {

using Addresses = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

Addresses AddressesOf(const Endpoint& endpoint) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error =
      getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
  if (error != 0) {
    throw UsageError(fmt::format("cannot listen on {}: {}", endpoint.Text(), gai_strerror(error)));
  }
  return {found, freeaddrinfo};
}

}  // namespace

Endpoint Resolved(const Endpoint& endpoint) {
  const Addresses addresses = AddressesOf(endpoint);
  // Containers often list ::1 for localhost and have no IPv6.
  const addrinfo* chosen = addresses.get();
  while (chosen->ai_family != AF_INET && chosen->ai_next != nullptr) chosen = chosen->ai_next;
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(chosen->ai_addr, chosen->ai_addrlen, host.data(), host.size(), nullptr, 0,
              NI_NUMERICHOST);
  return {host.data(), endpoint.port};
}

std::string ListenFailure(const Endpoint& endpoint) {
  const Addresses address = AddressesOf(endpoint);
  const OwnedFd probe(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  const bool bound = probe &&
                     setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                     bind(probe.get(), address->ai_addr, address->ai_addrlen) == 0;
  return bound ? "" : ErrnoText();
}

}  // namespace torchdog
