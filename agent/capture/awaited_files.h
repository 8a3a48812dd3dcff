// The files that stalled threads wait on, and whether anyone is at work on them. For Linux source
// files only.
#pragma once

#include <map>

#include "agent/capture/thread_trace.h"
#include "proto/snapshot.pb.h"

namespace torchdog {

// Fills in `awaited_files` for the threads that were traced, and those blocked on a file lock. A
// holder can be any process on the machine, such as another worker's compiler.
void DescribeAwaitedFiles(const std::map<Pid, Trace>& traces, pb::Snapshot& snapshot);

}  // namespace torchdog
