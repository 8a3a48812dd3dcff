// The questions that torchdog puts to rocgdb, and what it makes of the answers.
#pragma once

#include <cstdint>

#include "agent/gpu_stacks/mi.h"
#include "proto/snapshot.pb.h"

namespace torchdog::gpu_stacks {

inline constexpr const char* kRocgdb = "rocgdb";

// Attaches to the process, and leaves it attached. Keeps what it has learnt if the debugger fails.
pb::GpuState ReadWithRocgdb(const AskDebugger& ask, std::uint32_t pid);

}  // namespace torchdog::gpu_stacks
