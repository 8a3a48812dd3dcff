// Carries out a watchdog's wishes on one process tree: takes its samples, and its snapshots.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "agent/capture/inspector.h"
#include "agent/gpu/gpu_call.h"
#include "agent/supervisor/gpu_evidence.h"
#include "agent/supervisor/minidumps.h"
#include "agent/supervisor/run.h"
#include "agent/watchdog/wait_chain.h"
#include "agent/watchdog/watchdog.h"

namespace torchdog {

// Evidence of a stall. Its diagnosis has to wait until the test is named.
struct Stall {
  pb::Incident incident;
  Circumstances circumstances;
  std::string place;  // As Watchdog::place.
};

class Guard {
 public:
  using StallCallback = std::function<void(Stall)>;

  struct Target {
    Pid root = 0;
    Pid main = 0;     // The process that runs the tests: the root itself, or a descendant.
    Pid adopter = 0;  // Set if the root heads a family.
    pb::CaptureRequest::Faulthandler faulthandler;
    bool ignore_alarm = false;
    DeviceIds devices;
  };

  Guard(Run& run, StallCallback on_stall);

  Target& target() { return target_; }

  const Minidumps& minidumps() const { return minidumps_; }

  void BeginActivity();
  void AddDriverLog(pb::Snapshot& snapshot) { gpu_evidence_.AddDriverLog(snapshot); }
  // Each of these withdraws a verdict whose host snapshot is still being taken.
  void Watch(const Limits& limits);
  void Moved();
  void Rest();

  // Must be called several times a second.
  void Tick();

  // The verdict is final, and waits only for the GPU's stacks.
  bool convicted() const { return convicted_; }
  // Delivers such a verdict now. Returns whether there was one.
  bool Conclude();

  // Drops everything else for one quick snapshot.
  void SnapshotNow(StallCallback done);
  // Captures a process that the shim holds, and the rest of the tree without disturbing it.
  // `keep` gets the host's snapshot, and later the whole. After `done` the process can be let go.
  void SnapshotFault(const pb::CaptureRequest::Held& held, const Inspector::Callback& keep,
                     const std::function<void()>& done);

  // The latest of this test's samples that had the most stacks, if it ran long enough for one.
  std::optional<Stall> FullestSample() const;

 private:
  pb::CaptureRequest Request(pb::CaptureRequest::Depth depth, Seconds budget) const;
  // As Inspector::Capture, but `done` is called only if the guard has not been told of progress.
  void Capture(pb::CaptureRequest request, Inspector::Callback done);
  void CaptureHeld(const pb::CaptureRequest::Held& held, const Inspector::Callback& done);
  // Then calls `done` with the snapshot, which has gaps for those that failed.
  void WriteMinidumps(pb::Snapshot snapshot, const pb::CaptureRequest::Held& held, Seconds budget,
                      const Inspector::Callback& done);
  void Sample(bool trace);
  void ReadGpuUsage();
  void EndTrace();
  void Observe(pb::Snapshot sample);
  void Convict(Watchdog::Step verdict);
  void Deliver(Stall stall);
  Stall Gather(pb::Snapshot snapshot) const;

  Run& run_;
  StallCallback on_stall_;
  Target target_;
  std::optional<Watchdog> watchdog_;
  std::uint64_t epoch_ = 0;
  std::uint64_t sampled_in_ = 0;  // The epoch of the last sample.
  int requests_ = 0;
  bool tracing_ = false;
  bool convicted_ = false;
  pb::Snapshot fullest_;
  pb::Snapshot traced_;
  pb::Incident::Reading gpu_usage_;
  Minidumps minidumps_;
  GpuCall gpu_;
  Inspector inspector_;
  GpuEvidence gpu_evidence_{run_};
};

}  // namespace torchdog
