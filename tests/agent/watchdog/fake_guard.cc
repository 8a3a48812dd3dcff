#include "tests/agent/watchdog/fake_guard.h"

#include <algorithm>

#include "common/names.h"
#include "tests/support/trees.h"

namespace torchdog {
namespace {

constexpr Seconds kTick{0.25};
constexpr Seconds kPatience{3600};
// Not zero, so that a time cannot pass for a duration.
constexpr Seconds kTestStart{1000};

void TraceSuspects(const FakeGuard& guard, pb::Snapshot& sample) {
  for (pb::Process& process : *sample.mutable_processes()) {
    for (pb::Thread& thread : *process.mutable_threads()) {
      if (std::ranges::count(guard.suspects, thread.tid(), &pb::CaptureRequest::Suspect::tid) > 0) {
        guard.trace(thread);
      }
    }
  }
}

}  // namespace

std::string FakeGuard::Watch(const Scene& scene) {
  using Step = Watchdog::Step;
  Watchdog watchdog(frames::Rules(), limits, kTestStart);
  for (Seconds now = kTestStart; now < kTestStart + kPatience;) {
    if (std::erase(phase_changes, (now - kTestStart).count()) > 0) watchdog.Moved(now);
    const Step step = watchdog.Due(now);
    if (step == Step::kNothing) {
      now += kTick;
      continue;
    }
    if (step == Step::kHang || step == Step::kTimeout) {
      watchdog.Explain(step, now, incident);
      incident.mutable_readings()->Assign(watchdog.readings().begin(), watchdog.readings().end());
      return Name(incident.kind()) + " at " + FormatDuration(now - kTestStart);
    }
    const bool traced = step == Step::kTrace;
    if (traced) {
      suspects = watchdog.suspects();
      if (!suspects.empty()) now += watchdog.TraceTime(now);
    }
    pb::Snapshot sample = scene(sample_times.emplace_back((now - kTestStart).count()));
    if (traced && trace) TraceSuspects(*this, sample);
    watchdog.Observe(sample, {frames::kWorker, ignore_alarm, traced}, now);
  }
  return "no verdict";
}

}  // namespace torchdog
