// The options of a run. One table defines each for the command line, the environment and YAML.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/duration.h"
#include "common/error_families.h"
#include "common/frame_rules.h"
#include "common/scheduler.h"
#include "common/shard.h"

namespace torchdog {

enum class Launcher { kPytest, kPytorch };
// What each worker gets.
enum class GpuUse { kOne, kAll, kOff };

// Which of the tests that a quarantine skips get to run, muted.
enum class Probing { kSome, kAll, kNone };

struct IsolationRule {
  std::string pattern;
  Isolation isolation = Isolation::kNone;
};

struct TimeoutRule {
  std::string pattern;
  std::optional<Seconds> stall;
  std::optional<Seconds> test;
};

struct Settings {
  // The defaults, with the built-in tables.
  Settings();

  Isolation IsolationOf(std::string_view file) const;

  std::string python;  // Empty for the first on PATH.
  std::string out;     // Empty for a new folder.
  bool overwrite = false;
  std::optional<std::size_t> jobs;  // Nothing for one on each GPU.
  GpuUse gpus = GpuUse::kOne;
  std::optional<bool> require_gpu;  // Nothing to go by PyTorch's variables.
  std::size_t retries = 1;
  std::size_t max_incidents = 20;
  bool allow_flaky_incidents = false;
  Seconds stall_timeout{120};
  Seconds test_timeout{15 * 60};
  bool fixed_stall_timeout = false;
  std::vector<TimeoutRule> timeouts;
  std::optional<Seconds> deadline;
  Seconds gpu_stacks_timeout{60};
  bool gpu_debug_agent = false;
  bool gpu_core_dumps = false;
  Shard shard;
  std::string timings;
  std::string test_times;
  Timings file_times;  // What that file says.
  Launcher launcher = Launcher::kPytest;
  std::string server;  // Empty for none.
  std::string run;
  std::int64_t cell = 0;   // Of a matrix, when a standing agent starts the run.
  std::string job_url;     // Empty for GitHub's, if this is one of its jobs.
  std::string quarantine;  // A file. Empty for none.
  Probing probe = Probing::kSome;
  std::string token_file;
  bool tls = false;
  std::string tls_ca;
  Seconds server_timeout{5 * 60};
  std::map<std::string, std::string> labels;
  std::vector<IsolationRule> isolation;
  FrameRules frames;
  ErrorFamilies errors;
  std::map<std::string, std::string> added_tables;  // The user's frames and errors, as YAML.
};

struct Option {
  std::string name;        // As in YAML: "stall_timeout".
  std::string value_name;  // Empty for a switch.
  std::string help;
  // Throws UsageError, saying what was expected.
  std::function<void(Settings&, const std::string&)> set;
  // Each value adds to the others. A variable holds them with commas between.
  bool repeats = false;

  std::string Flag() const;      // "--stall-timeout"
  std::string Variable() const;  // "TORCHDOG_STALL_TIMEOUT"
  // As `set`, but the error names `source` and the value.
  void Apply(Settings& settings, const std::string& value, std::string_view source) const;
};

const std::vector<Option>& Options();

// These read one value. They throw UsageError, saying what was expected.
std::size_t ToCount(std::string_view text, std::size_t least, std::size_t most);
Seconds ToDuration(std::string_view text);
bool ToSwitch(const std::string& text);

// Throws UsageError, with the line.
void ApplyYaml(Settings& settings, std::string_view text);
// What the watchdog judges by, and which GPUs a test gets, in the form that ApplyYaml reads.
std::string WatchdogYaml(const Settings& settings);

}  // namespace torchdog
