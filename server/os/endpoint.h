// Where a server listens.
#pragma once

#include <string>
#include <string_view>

namespace torchdog {

struct Endpoint {
  std::string Text() const;  // "127.0.0.1:7878" or "[::1]:7878"

  std::string host;  // Without brackets.
  int port = 0;      // 0 for any that is free.
};

// Throws UsageError, saying what was expected.
Endpoint ToEndpoint(std::string_view text);

// Whether a name or an address can mean only this machine, whatever DNS says.
bool IsLoopback(std::string_view host);

// With one numeric address as its host, so that what is checked is what is bound. Throws
// UsageError.
Endpoint Resolved(const Endpoint& endpoint);

}  // namespace torchdog
