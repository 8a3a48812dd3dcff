#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>

#include "agent/gpu_stacks/agent_probe.h"
#include "agent/gpu_stacks/child.h"
#include "agent/os/system.h"
#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

constexpr const char* kAgentWorks = "torchdog: the debug agent works";
constexpr Seconds kProbeTime{15};

std::string StartRuntime(const Path& agent) {
  const Path runtime = agent.parent_path() / "libhsa-runtime64.so.1";
  void* library = dlopen(runtime.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* start = library == nullptr ? nullptr : dlsym(library, "hsa_init");
  if (start == nullptr) return dlerror();
  const int status = reinterpret_cast<int (*)()>(start)();
  if (status != 0) return "hsa_init failed with status " + std::to_string(status);
  const bool loaded = dlopen(agent.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  return loaded ? kAgentWorks : "the runtime did not load it";
}

}  // namespace

int RunAgentProbe() {
  const std::string outcome = StartRuntime(GetVariable("HSA_TOOLS_LIB").value_or(""));
  (void)std::fprintf(stderr, "\n%s\n", outcome.c_str());
  _exit(0);  // The runtime's exit handlers can hang.
}

std::string ProbeDebugAgent(const std::vector<std::string>& variables) {
  Child probe({"/proc/self/exe", kAgentProbeCommand}, variables);
  const TimeLimit limit(kProbeTime);
  std::string last_words = "it ended the process that tried it";
  while (const std::optional<std::string> line = probe.ReadLine(limit)) {
    if (*line == kAgentWorks) return "";
    if (!Trim(*line).empty()) last_words = OneLine(Trim(*line));
  }
  return probe.ended() ? last_words : "it did not start within " + FormatDuration(kProbeTime);
}

}  // namespace torchdog::gpu_stacks
