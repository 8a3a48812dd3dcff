// Drives a watchdog as the supervisor does, with a fake clock and made-up samples.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "agent/watchdog/watchdog.h"

namespace torchdog {

struct FakeGuard {
  // The tree at so many seconds after the test began.
  using Scene = std::function<pb::Snapshot(double)>;

  // Watches until the verdict: "hang at 42s", "timeout at 10m".
  std::string Watch(const Scene& scene);

  Limits limits{.stall = Seconds(40), .total = Seconds(600)};
  bool ignore_alarm = false;
  std::function<void(pb::Thread&)> trace;  // Adds what tracing a suspect would find.
  std::vector<double> phase_changes;

  pb::Incident incident;
  std::vector<double> sample_times;
  std::vector<pb::CaptureRequest::Suspect> suspects;  // Of the last trace.
};

}  // namespace torchdog
