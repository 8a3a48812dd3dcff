// The table of tokens. Only their hashes are stored. Every function may throw StoreError.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/service/service.h"
#include "server/store/database.h"

namespace torchdog {

struct Token {
  std::string name;
  Role role;
  std::int64_t created_at;
  std::optional<std::int64_t> revoked_at;
};

std::string RoleName(Role role);
std::optional<Role> RoleNamed(std::string_view name);

// Returns the secret, which cannot be had again. Throws UsageError if a live token has the name.
std::string CreateToken(Database& db, const std::string& name, Role role);
// Throws UsageError if no live token has the name.
void RevokeToken(Database& db, const std::string& name);

// These two include revoked ones.
std::vector<Token> ListTokens(Database& db);
std::optional<Token> FindToken(Database& db, std::string_view secret);

}  // namespace torchdog
