#include "server/http/guards.h"

#include <fmt/core.h>

#include "common/text.h"
#include "server/os/endpoint.h"

namespace torchdog::http {
namespace {

bool NamesLoopback(std::string_view host) {
  const std::size_t colon = host.rfind(':');
  if (colon != std::string_view::npos && !host.ends_with(']')) {
    if (!ParseUnsigned(host.substr(colon + 1))) return false;
    host = host.substr(0, colon);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return IsLoopback(host);
}

// Either scheme will do, because a proxy in front may be what speaks TLS.
bool IsOwnOrigin(const Request& request) {
  const std::string origin = Uppercase(request.origin);
  const std::string host = Uppercase(request.host);
  return origin == "HTTP://" + host || origin == "HTTPS://" + host;
}

bool IsJson(const std::string& content_type) {
  return Trim(Uppercase(content_type.substr(0, content_type.find(';')))) == "APPLICATION/JSON";
}

}  // namespace

void GuardAgainstBrowsers(const Request& request, bool needs_tokens) {
  // A page can point its own name at 127.0.0.1. Browsers always send a Host, and probes may not.
  if (!needs_tokens && !request.host.empty() && !NamesLoopback(request.host)) {
    throw Refusal(Refusal::kForbidden,
                  fmt::format("a server without tokens answers only as localhost, and not as {}",
                              Quoted(request.host)));
  }
  if (!request.origin.empty() && !IsOwnOrigin(request)) {
    throw Refusal(Refusal::kForbidden,
                  fmt::format("pages from {} may not use this server", Quoted(request.origin)));
  }
  // A form can post anywhere, but not as JSON.
  if (request.verb == "POST" && request.body_size > 0 && !IsJson(request.content_type)) {
    throw Refusal(Refusal::kInvalid, "a body needs 'Content-Type: application/json'");
  }
}

}  // namespace torchdog::http
