// The questions that torchdog puts to cuda-gdb about a core dump, and what it makes of the answers.
#pragma once

#include <string>

#include "agent/gpu_stacks/mi.h"
#include "proto/snapshot.pb.h"

namespace torchdog::gpu_stacks {

inline constexpr const char* kCudaGdb = "cuda-gdb";

pb::GpuState ReadWithCudaGdb(const AskDebugger& ask, const std::string& core);

}  // namespace torchdog::gpu_stacks
