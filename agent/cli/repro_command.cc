#include <fmt/core.h>

#include "agent/cli/command.h"
#include "agent/cli/options.h"
#include "agent/supervisor/repro.h"
#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

std::size_t Count(const Arguments& arguments, const std::string& flag,
                  const std::string& otherwise) {
  const std::string text = arguments.Last(flag, otherwise);
  const std::uint64_t count = ParseUnsigned(text).value_or(0);
  if (count == 0) {
    throw UsageError(fmt::format("{} is '{}': expected a whole number from 1", flag, text));
  }
  return count;
}

// The run's own, except for what the user says now.
Settings SettingsFor(const ReproCase& trouble, const Arguments& arguments) {
  Settings settings;
  ApplyYaml(settings, trouble.watchdog_settings);
  settings = LoadSettings(arguments, std::move(settings));
  // TORCHDOG_OUT names where runs go, which is likely to be the folder being read.
  settings.out = arguments.Last("--out");
  settings.overwrite = false;
  settings.shard = {};
  settings.server.clear();
  settings.max_incidents = 0;
  std::ranges::find(Options(), "deadline", &Option::name)
      ->Apply(settings, arguments.Last("--budget", "30m"), "--budget");
  return settings;
}

int Repro(const Arguments& arguments) {
  if (arguments.operands.size() != 1) throw UsageError("name one run folder: torchdog repro DIR");
  ReproCase::Choice choice{.test = arguments.Last("--test")};
  if (arguments.flags.contains("--incident")) choice.incident = Count(arguments, "--incident", "");
  ReproCase trouble = ReproCase::Find(RunFolder::Find(arguments.operands.front()), choice);
  const Settings settings = SettingsFor(trouble, arguments);
  trouble.MoveTo(arguments.Last("--directory", trouble.invocation.directory()));
  const std::string python =
      settings.python.empty() ? trouble.invocation.python() : settings.python;
  if (!python.empty()) trouble.UsePython(python);
  return Reproduce(settings, trouble, Count(arguments, "--tries", "3"));
}

}  // namespace

Command ReproCommand() {
  std::vector<Flag> flags = {
      {"--incident", "N", "Which incident (default: the first, else the first failure)"},
      {"--test", "ID", "The test whose incident or failure to take instead"},
      {"--tries", "N", "How often to try it alone, and after its worker's tests (default: 3)"},
      {"--budget", "TIME", "Stop with the best result so far after this long (default: 30m)"},
      {"--directory", "DIR", "Where to run pytest (default: where the run did)"},
      {"--python", "EXE", "The interpreter (default: the run's)"}};
  for (Flag& flag : SettingsFlags({"out", "stall_timeout", "test_timeout"})) {
    if (flag.value_name == "TIME") {
      flag.help = flag.help.substr(0, flag.help.find('(')) + "(default: the run's)";
    }
    flags.push_back(std::move(flag));
  }
  return {
      .name = "repro",
      .operands = "DIR",
      .summary = "Find the smallest pytest command that shows a hang, crash or failure again",
      .examples = R"(  torchdog repro results
  torchdog repro --test test_lstm_cuda --budget 10m results
  torchdog repro --directory ~/pytorch --python venv/bin/python downloaded-results)",
      .statuses =
          R"(Exit status: 1 if it showed again, 0 if it did not, 2 for wrong usage, and 3 if the tries
could not be made.)",
      .flags = std::move(flags),
      .run = Repro};
}

}  // namespace torchdog
