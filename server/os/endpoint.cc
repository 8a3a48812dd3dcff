#include "server/os/endpoint.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include "common/error.h"

namespace torchdog {

std::string Endpoint::Text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

Endpoint ToEndpoint(std::string_view text) {
  constexpr int kHighestPort = 65535;
  std::string name;
  std::string address;
  int port = 0;
  if (!RE2::FullMatch(text, R"(\s*(?:([\w.-]+)|\[([\da-fA-F:.]+)\]):(\d+)\s*)", &name, &address,
                      &port) ||
      port > kHighestPort) {
    throw UsageError("expected HOST:PORT, such as 127.0.0.1:7878, or 0.0.0.0:7878 for any address");
  }
  return {name + address, port};
}

bool IsLoopback(std::string_view host) {
  static const RE2 kLoopback(
      R"((?i)localhost\.?|::1|(::ffff:)?127(\.(25[0-5]|2[0-4]\d|1?\d?\d)){3})");
  return RE2::FullMatch(host, kLoopback);
}

}  // namespace torchdog
