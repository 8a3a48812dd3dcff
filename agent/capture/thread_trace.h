// Watches threads run for a while with ptrace, to learn what no sample can show. For Linux source
// files only.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "agent/capture/native_process.h"

namespace torchdog {

struct TraceTarget {
  Pid tid = 0;
  // A hardware breakpoint shows whether the thread gets here. Without one, it is taken to be
  // polling, and its system calls show what for.
  std::optional<Address> return_address;
};

struct FileUse {
  bool opened = false;
  bool locked = false;
};

struct Trace {
  bool returned = false;
  std::map<std::string, FileUse> files;
};

// Ends once a call has returned or each poller has gone round, and at the latest when `give_up`
// says so. Threads that cannot be traced are left out.
std::map<Pid, Trace> TraceThreads(std::span<const TraceTarget> targets,
                                  const std::function<bool()>& give_up);

}  // namespace torchdog
