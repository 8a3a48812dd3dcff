// What /proc says about a process and its threads. For Linux source files only.
#pragma once

#include <optional>

#include "agent/os/process_tree.h"
#include "proto/snapshot.pb.h"

namespace torchdog {

// What can be read without touching the process's memory, which can block. Its command is only its
// name. Nothing if the process has ended.
std::optional<pb::Process> ReadProcessStatus(Pid pid);

void ReadCommand(pb::Process& process);

}  // namespace torchdog
