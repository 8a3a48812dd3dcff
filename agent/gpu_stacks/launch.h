// What a process must have in its environment from the start, for its GPU state to be captured.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/os/file.h"

namespace torchdog::gpu_stacks {

inline constexpr std::string_view kAgentOutputOption = "--output=";
inline constexpr std::string_view kAgentReportName = "torchdog-waves-%p";

// The same for every process tree of a run.
struct LaunchOptions {
  Path debug_agent;  // Empty unless it is wanted, and works.
  Path core_folder;  // Empty unless core dumps are wanted.
};

// Finds the debug agent and tries it in a process of its own, because one that cannot start aborts
// the process that it is in. That blocks for some seconds at most. Throws MachineError with why it
// cannot be used.
Path PrepareDebugAgent(const Path& python);

// "NAME=value", for one process tree. What the user has set is left alone. Throws MachineError.
std::vector<std::string> LaunchVariables(const LaunchOptions& options, const Path& scratch);

}  // namespace torchdog::gpu_stacks
