// A standing agent's config: all that a server can make it run.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "agent/os/file.h"
#include "common/labels.h"
#include "common/settings.h"

namespace torchdog {

struct EnvironmentConfig {
  std::string name;
  std::string python;  // Empty for the first on PATH.
  Labels labels;       // In place of those that are detected.
  std::vector<std::string> setup;
  Seconds setup_timeout{30 * 60};
};

struct SuiteConfig {
  std::string name;
  Path directory;
  std::vector<std::string> args;
  std::map<std::string, std::string> variables;
  std::string options;         // A config file for `torchdog run`.
  std::optional<GpuUse> gpus;  // These two are as the options say, if they do.
  std::optional<Seconds> deadline;
};

struct AgentConfig {
  Path folder;        // Of the file.
  Settings settings;  // The server, the labels and the use of GPUs.
  std::string name;   // Empty for the detected one.
  Path work_dir;      // Empty for one among the user's caches.
  std::size_t keep_runs = 20;
  Seconds probe_interval{60};
  std::vector<EnvironmentConfig> environments;
  std::vector<SuiteConfig> suites;
};

// Relative paths are taken from `folder`. Throws UsageError, with the line.
AgentConfig ParseAgentConfig(std::string_view text, const Path& folder);

}  // namespace torchdog
