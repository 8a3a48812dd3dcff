#include "server/cli/options.h"

#include <fmt/core.h>

#include <cstdlib>

#include "common/error.h"
#include "server/os/data_files.h"
#include "server/store/schema.h"

namespace torchdog::server {
namespace {

// An empty variable is how workflows and unit files spell one that is not set.
std::string VariableOrEmpty(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

}  // namespace

std::vector<Flag> AllFlags() {
  std::vector<Flag> flags;
  for (const ConfigKey& key : ConfigKeys()) flags.push_back({key.Flag(), key.value_name, key.help});
  flags.push_back({"--config", "FILE", "Read options from a YAML file"});
  return flags;
}

std::vector<Flag> DataFlags() {
  std::vector<Flag> flags = AllFlags();
  std::erase_if(flags, [](const Flag& f) { return f.name != "--data" && f.name != "--config"; });
  return flags;
}

Config LoadConfig(const Arguments& arguments) {
  Config config;
  const std::string file = arguments.Last("--config", VariableOrEmpty("TORCHDOG_SERVER_CONFIG"));
  if (!file.empty()) {
    const std::string text = ReadSmallText(file);
    try {
      ApplyConfigYaml(config, text);
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("{}: {}", file, error.what()));
    }
  }
  for (const ConfigKey& key : ConfigKeys()) {
    const std::string value = VariableOrEmpty(key.Variable());
    if (!value.empty()) key.Apply(config, value, key.Variable());
    if (arguments.flags.contains(key.Flag())) {
      key.Apply(config, arguments.Last(key.Flag()), key.Flag());
    }
  }
  return config;
}

std::filesystem::path ExistingDatabase(const Config& config) {
  std::filesystem::path path = DatabaseIn(config.data);
  if (!std::filesystem::exists(path)) {
    throw UsageError(
        fmt::format("there is no {}; name the server's folder with --data", path.string()));
  }
  return path;
}

}  // namespace torchdog::server
