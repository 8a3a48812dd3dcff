// What /proc says about a process and its threads. For Linux source files only.
#pragma once

#include <optional>

#include "agent/os/process_tree.h"
#include "proto/snapshot.pb.h"

namespace torchdog {

// What can be read without touching the process's memory, which can block. Its command is only its
// name. Nothing if the process has ended.
std::optional<pb::Process> ReadProcessStatus(Pid pid);

// Also its rank, if a launcher such as torchrun gave it one.
void ReadCommand(pb::Process& process);

// PyTorch marks an extension's build with a file named "lock", which a kill leaves behind.
void ReadBuildLocks(pb::Process& process);

}  // namespace torchdog
