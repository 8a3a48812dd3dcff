#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>

#include "common/error.h"
#include "common/labels.h"
#include "server/access/tokens.h"
#include "server/cli/options.h"
#include "server/os/data_files.h"
#include "server/store/schema.h"

namespace torchdog::server {
namespace {

void Create(const Config& config, const std::string& name, const std::string& role_name) {
  const std::optional<Role> role = RoleNamed(role_name);
  if (!role) throw UsageError("give --role read, --role run or --role admin");
  CheckName("the token's name", name);
  MakeDataFolder(config.data);
  Database db = OpenStore(DatabaseIn(config.data));
  fmt::print("{}\n", CreateToken(db, name, *role));
  if (std::fflush(stdout) != 0) {
    RevokeToken(db, name);
    throw MachineError("cannot write the token to standard output, so it has been revoked");
  }
  fmt::print(stderr, "This token is shown only once. The server of {} now needs tokens.\n",
             std::filesystem::absolute(config.data).string());
}

std::string FormatMoment(std::int64_t seconds) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(static_cast<std::time_t>(seconds)));
}

void List(const Config& config) {
  Database db = OpenStore(ExistingDatabase(config));
  const std::vector<Token> tokens = ListTokens(db);
  std::size_t width = 4;
  for (const Token& token : tokens) width = std::max(width, token.name.size());
  fmt::print("{:{}}  {:5}  {:20}  REVOKED\n", "NAME", width, "ROLE", "CREATED");
  for (const Token& token : tokens) {
    fmt::print("{:{}}  {:5}  {}  {}\n", token.name, width, RoleName(token.role),
               FormatMoment(token.created_at),
               token.revoked_at ? FormatMoment(*token.revoked_at) : "-");
  }
}

void Revoke(const Config& config, const std::string& name) {
  Database db = OpenStore(ExistingDatabase(config));
  RevokeToken(db, name);
  fmt::print("The token '{}' is revoked.\n", name);
}

int ManageTokens(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.operands;
  const auto is = [&](std::string_view action, std::size_t count) {
    return words.size() == count && words.front() == action;
  };
  const Config config = LoadConfig(arguments);
  const std::string role = arguments.Last("--role");
  if (is("create", 2)) {
    Create(config, words[1], role);
  } else if (is("list", 1) && role.empty()) {
    List(config);
  } else if (is("revoke", 2) && role.empty()) {
    Revoke(config, words[1]);
  } else {
    throw UsageError(
        "expected 'token create NAME --role ROLE', 'token list' or 'token revoke NAME'");
  }
  return kExitGreen;
}

}  // namespace

Command TokenCommand() {
  std::vector<Flag> flags = DataFlags();
  flags.insert(flags.begin(), {"--role", "ROLE", "What a new token may do: read, run or admin"});
  return {.name = "token",
          .operands = "create NAME | list | revoke NAME",
          .summary = "Create, list or revoke tokens. A running server heeds that at once",
          .examples = R"(  torchdog-server token create runners --role run > runners.token
  torchdog-server token revoke runners)",
          .flags = std::move(flags),
          .run = ManageTokens};
}

}  // namespace torchdog::server
