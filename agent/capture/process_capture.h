// Captures one process of a tree. For Linux source files only.
#pragma once

#include <map>
#include <optional>

#include "agent/capture/native_process.h"
#include "proto/helpers.pb.h"

namespace torchdog {

// What is kept about a process from one capture to the next.
struct KnownProcess {
  KnownProcess(Pid pid, SymbolCache& symbols) : native(pid, symbols) {}

  NativeProcess native;
  std::map<Pid, double> thread_cpu_s;
};

// Nothing if the process has ended.
std::optional<pb::Process> CaptureProcess(Pid pid, KnownProcess& known,
                                          const pb::CaptureRequest& request, Deadline deadline);

}  // namespace torchdog
