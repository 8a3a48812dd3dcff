#include "agent/cli/options.h"
#include "agent/cli/remote.h"
#include "agent/standing/agent.h"
#include "common/error.h"

namespace torchdog {
namespace {

int StartAgent(Arguments arguments) {
  ExpectOperands(arguments, 0, 0, "agent --config FILE");
  const std::string file = arguments.Last("--config");
  if (file.empty()) throw UsageError("name the agent's config: torchdog agent --config FILE");
  AgentConfig config = ParseFile(file, [&](std::string_view text) {
    const Path folder = std::filesystem::absolute(file).parent_path();
    return ParseAgentConfig(text, std::filesystem::weakly_canonical(folder));
  });
  // It is not a run's config, and nor does TORCHDOG_CONFIG stand in for it.
  arguments.flags["--config"] = {""};
  config.settings = LoadSettings(arguments, std::move(config.settings));
  return RunAgent(std::move(config));
}

}  // namespace

Command AgentCommand() {
  std::vector<Flag> flags =
      SettingsFlags({"gpus", "server", "token_file", "tls", "tls_ca", "server_timeout"});
  flags.back().help = "The agent's environments and suites, in YAML";
  return {
      .name = "agent",
      .operands = "--config FILE",
      .summary = "Stand by on this machine, and run the cells that a server assigns to it",
      .examples = "  torchdog agent --config /etc/torchdog/agent.yaml",
      .statuses =
          R"(Exit status: 0 after SIGTERM or SIGINT. It is 2 for a wrong config, or if the server refuses
the agent at the start, and 3 if an interpreter or the work folder cannot be used.)",
      .flags = std::move(flags),
      .run = StartAgent};
}

}  // namespace torchdog
