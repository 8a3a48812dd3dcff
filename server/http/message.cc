#include "server/http/message.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/text.h"
#include "server/http/parser.h"

namespace torchdog::http {
namespace {

// Bodies hold what tests printed, so no browser may embed or keep one, or guess its type.
constexpr std::string_view kUsualHeaders =
    "Cache-Control: no-store\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: same-origin\r\n"
    "X-Content-Type-Options: nosniff\r\n";

int StatusOf(Refusal::Kind kind) {
  switch (kind) {
    case Refusal::kInvalid:
      return 400;
    case Refusal::kUnauthenticated:
      return 401;
    case Refusal::kForbidden:
      return 403;
    case Refusal::kNotFound:
      return 404;
    case Refusal::kBusy:
      return 503;
    case Refusal::kNoSpace:
      return 507;
    default:
      return 500;
  }
}

}  // namespace

Response ErrorResponse(int status, std::string_view message) {
  return {.status = status, .body = Dump(Json{{"error", message}}) + "\n"};
}

Response ErrorResponse(const Refusal& refusal) {
  Response response = ErrorResponse(StatusOf(refusal.kind()), refusal.what());
  if (refusal.kind() == Refusal::kUnauthenticated) response.headers["WWW-Authenticate"] = "Bearer";
  if (refusal.kind() == Refusal::kBusy) response.headers["Retry-After"] = "1";
  return response;
}

std::string Serialize(const Response& response, bool keep_alive, bool with_body) {
  std::string bytes = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nConnection: {}\r\n{}",
      response.status, ReasonPhrase(response.status), response.content_type, response.body.size(),
      keep_alive ? "keep-alive" : "close", kUsualHeaders);
  bytes += fmt::format(
      "Content-Security-Policy: {}; base-uri 'none'; form-action 'none'; frame-ancestors "
      "'none'\r\n",
      response.policy);
  for (const auto& [name, value] : response.headers)
    bytes += fmt::format("{}: {}\r\n", name, value);
  bytes += "\r\n";
  if (with_body) bytes += response.body;
  return bytes;
}

std::string Quoted(std::string_view text) {
  return fmt::format("'{}'", Ellipsize(OneLine(text), 80));
}

}  // namespace torchdog::http
