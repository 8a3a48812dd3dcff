// The names of GPU kernels, and where the runtimes print them.
#pragma once

#include <string>
#include <string_view>

#include "proto/snapshot.pb.h"

namespace torchdog {

// A symbol or a debugger's name for a GPU function, demangled, without its types.
std::string GpuFunctionName(std::string_view symbol);
// Without template arguments too, so the same in every build: "at::native::reduce_kernel".
std::string KernelName(std::string_view symbol);

// These return a KernelName, or nothing.

// The kernel that the runtime blames in a process's output, for a fault or a device-side assert.
std::string FaultingKernel(std::string_view output);
// The last launch in a log made with AMD_LOG_LEVEL=3. It is the culprit only if launches were
// serialised.
std::string LastLaunchedKernel(std::string_view log);
// The kernel whose waves have met an exception.
std::string FaultingKernel(const pb::GpuState& state);
// That one, else the one with the most waves, else the first that was dispatched.
std::string RunningKernel(const pb::GpuState& state);

}  // namespace torchdog
