// A trial of rocm-debug-agent, in a process that can be lost.
#pragma once

#include <string>
#include <vector>

namespace torchdog::gpu_stacks {

inline constexpr const char* kAgentProbeCommand = "_debug_agent";

// The probe's main function. It starts the HSA runtime that is beside HSA_TOOLS_LIB.
int RunAgentProbe();

// Runs the probe with these variables. Returns what went wrong, or nothing. Throws MachineError.
std::string ProbeDebugAgent(const std::vector<std::string>& variables);

}  // namespace torchdog::gpu_stacks
