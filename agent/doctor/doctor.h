// `torchdog doctor`: what will work on this machine, found by trying it.
#pragma once

#include <string>
#include <vector>

#include "agent/supervisor/machine.h"

namespace torchdog {

struct Check {
  enum Status {
    kWorks,
    kMissing,  // Runs will show less.
    kBroken,   // Runs will not work.
  };

  std::string name;
  Status status = kWorks;
  std::string detail;
  std::string remedy;
};

struct Checkup {
  std::vector<Check> checks;
  pb::Environment environment;
};

// Throws UsageError or Cancelled.
Checkup Examine(const Settings& settings);

// Python frames, native frames and crash capture, on a process of this interpreter.
std::vector<Check> CheckCapture(EventLoop& loop, const Path& python);

// Hangs and faults a real GPU under `torchdog run`, and checks what that reports.
std::vector<Check> SelfTest(Settings settings);

}  // namespace torchdog
