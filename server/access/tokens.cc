#include "server/access/tokens.h"

#include <fmt/format.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>

#include "common/labels.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr std::array<std::string_view, 3> kRoleNames = {"read", "run", "admin"};

// The prefix lets a scanner of leaked secrets know it.
std::string NewSecret() {
  std::array<unsigned char, 32> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw MachineError("cannot get random bytes");
  return fmt::format("tdog_{:02x}", fmt::join(bytes, ""));
}

// A secret of 256 random bits needs neither salt nor a slow hash.
Blob HashOfSecret(std::string_view secret) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(secret.data()), secret.size(), digest.data()) ==
      nullptr) {
    throw MachineError("OpenSSL has no SHA-256");
  }
  return {{digest.begin(), digest.end()}};
}

using TokenRow = std::tuple<std::string, std::string, std::int64_t, std::optional<std::int64_t>>;

Token ToToken(const TokenRow& row) {
  const auto& [name, role, created_at, revoked_at] = row;
  return {name, RoleNamed(role).value(), created_at, revoked_at};
}

}  // namespace

std::string RoleName(Role role) {
  return std::string(kRoleNames.at(static_cast<std::size_t>(role)));
}

std::optional<Role> RoleNamed(std::string_view name) {
  const auto* found = std::ranges::find(kRoleNames, name);
  if (found == kRoleNames.end()) return std::nullopt;
  return static_cast<Role>(found - kRoleNames.begin());
}

std::string CreateToken(Database& db, const std::string& name, Role role) {
  CheckName("the token's name", name);
  std::string secret = NewSecret();
  if (db.Run(R"(INSERT INTO tokens (name, role, sha256, created_at) VALUES (?, ?, ?, unixepoch())
                ON CONFLICT DO NOTHING)",
             name, RoleName(role), HashOfSecret(secret)) == 0) {
    throw UsageError(
        fmt::format("there is a token named '{}' already; revoke it, or use another name", name));
  }
  return secret;
}

void RevokeToken(Database& db, const std::string& name) {
  if (db.Run("UPDATE tokens SET revoked_at = unixepoch() WHERE name = ? AND revoked_at IS NULL",
             name) > 0) {
    return;
  }
  std::vector<std::string> live;
  for (const Token& token : ListTokens(db)) {
    if (!token.revoked_at) live.push_back(token.name);
  }
  throw UsageError(fmt::format("no live token is named '{}'.{}", name, DidYouMean(name, live)));
}

std::vector<Token> ListTokens(Database& db) {
  const auto rows = db.Rows<std::string, std::string, std::int64_t, std::optional<std::int64_t>>(
      "SELECT name, role, created_at, revoked_at FROM tokens ORDER BY id");
  std::vector<Token> tokens;
  std::ranges::transform(rows, std::back_inserter(tokens), ToToken);
  return tokens;
}

std::optional<Token> FindToken(Database& db, std::string_view secret) {
  const auto row = db.Row<std::string, std::string, std::int64_t, std::optional<std::int64_t>>(
      "SELECT name, role, created_at, revoked_at FROM tokens WHERE sha256 = ?",
      HashOfSecret(secret));
  return row ? std::optional(ToToken(*row)) : std::nullopt;
}

}  // namespace torchdog
