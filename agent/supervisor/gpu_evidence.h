// Adds the GPU's side to the snapshots of one process tree, one snapshot at a time.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "agent/gpu_stacks/gpu_inspector.h"
#include "agent/gpu_stacks/kernel_log.h"
#include "agent/supervisor/run.h"
#include "proto/helpers.pb.h"

namespace torchdog {

class GpuEvidence {
 public:
  using Callback = gpu_stacks::GpuInspector::Callback;

  explicit GpuEvidence(Run& run) : run_(run) {}

  // The driver's log is reported from here on.
  void BeginActivity() { log_.Mark(); }
  void AddDriverLog(pb::Snapshot& snapshot) { log_.AddTo(snapshot); }

  // These call `done` before they return if no process uses a GPU.

  // For a tree that is about to be killed.
  void AddToStall(pb::Snapshot snapshot, Callback done);
  // For a process that the shim has held since `since`, on the event loop's clock.
  void AddToFault(pb::Snapshot snapshot, const pb::CaptureRequest::Held& held, bool is_main,
                  Seconds since, Callback done);

  // Answers every request now, with what there is.
  void Finish(const std::string& why);

 private:
  struct Wanted {
    pb::GpuStacksRequest request;
    pb::Snapshot snapshot;
    Seconds end;
    Callback done;
  };

  void Add(Wanted wanted);
  void StartNext();

  Run& run_;
  gpu_stacks::KernelLog log_;
  std::deque<Wanted> wanted_;
  std::unique_ptr<gpu_stacks::GpuInspector> inspector_;
};

}  // namespace torchdog
