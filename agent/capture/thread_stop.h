// Stopping threads briefly with ptrace, to read their registers. For Linux source files only.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "agent/capture/native_process.h"

namespace torchdog {

struct StoppedThreads {
  std::map<Pid, Registers> registers;
  std::map<Pid, std::string> failures;  // Why each of the others was not stopped.
};

// Stops the threads, calls `inspect`, and lets them go. One that has not stopped by the deadline is
// left alone: a thread in uninterruptible sleep never would.
void WithThreadsStopped(std::span<const Pid> tids, Deadline deadline,
                        const std::function<void(const StoppedThreads&)>& inspect);

// Why the system refuses ptrace, and how to allow it.
std::string ExplainPtraceDenial();

}  // namespace torchdog
