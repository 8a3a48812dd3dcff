// What rocm-debug-agent writes on a GPU fault or on SIGQUIT.
#pragma once

#include <istream>

#include "proto/snapshot.pb.h"

namespace torchdog::gpu_stacks {

inline constexpr const char* kDebugAgent = "rocm-debug-agent";

// A stream, because each of thousands of waves comes with all its registers. The agent has no call
// stacks: a wave's frames are the function that it is in, and its kernel.
pb::GpuState ReadDebugAgentReport(std::istream& report);

}  // namespace torchdog::gpu_stacks
