#include "server/access/access.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "common/text.h"
#include "server/access/tokens.h"

namespace torchdog {
namespace {

std::string_view BearerOf(std::string_view header) {
  constexpr std::string_view kScheme = "BEARER ";
  const bool is_bearer = Uppercase(std::string(header.substr(0, kScheme.size()))) == kScheme;
  return is_bearer ? Trim(header.substr(kScheme.size())) : "";
}

}  // namespace

Access::Access(const std::filesystem::path& database, bool exposed)
    : db_(database, Database::Mode::kRead), exposed_(exposed) {}

bool Access::NeedsTokens() {
  const std::scoped_lock lock(mutex_);
  return exposed_ || db_.Value<int>("SELECT 1 FROM tokens");
}

bool Access::HasLiveToken() {
  const std::scoped_lock lock(mutex_);
  return db_.Value<int>("SELECT 1 FROM tokens WHERE revoked_at IS NULL").has_value();
}

void Access::Authorize(std::string_view header, Role needed) {
  if (!NeedsTokens()) return;
  const std::string_view secret = BearerOf(header);
  if (secret.empty()) {
    throw Refusal(Refusal::kUnauthenticated, "a token is needed, as 'Authorization: Bearer TOKEN'");
  }
  const std::scoped_lock lock(mutex_);
  const std::optional<Token> token = FindToken(db_, secret);
  if (!token) throw Refusal(Refusal::kUnauthenticated, "the token is not one of this server's");
  if (token->revoked_at) {
    throw Refusal(Refusal::kUnauthenticated,
                  fmt::format("the token '{}' has been revoked", token->name));
  }
  if (token->role < needed) {
    throw Refusal(Refusal::kForbidden,
                  fmt::format("the token '{}' has the role {}, and this needs {}", token->name,
                              RoleName(token->role), RoleName(needed)));
  }
}

Refusal CurrentRefusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const UsageError& error) {
    return {Refusal::kInvalid, error.what()};
  } catch (const std::exception& error) {
    // The client may have shown no token, and the message may hold a path.
    spdlog::error("a request failed: {}", OneLine(error.what()));
    return {Refusal::kInternal, "the request failed; the server's log says why"};
  }
}

}  // namespace torchdog
