// Where the vendors' debugging tools are installed.
#pragma once

#include <optional>
#include <string>

#include "agent/os/file.h"
#include "proto/environment.pb.h"

namespace torchdog::gpu_stacks {

struct FoundDebugger {
  std::optional<Path> path;
  // With no path: why, and the remedy. With one: why it may not work, or nothing.
  std::string problem;
};

// `runtime` is the path of a GPU library that the process has loaded, or empty if that is unknown.
FoundDebugger FindDebugger(pb::Vendor vendor, const Path& runtime);

// rocm-debug-agent's library: in the wheels of that interpreter, else in the machine's ROCm.
std::optional<Path> FindDebugAgent(const Path& python);

}  // namespace torchdog::gpu_stacks
