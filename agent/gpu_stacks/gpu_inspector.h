// Adds what the GPUs were doing to a snapshot of the host. The debuggers run under a helper
// process, which is abandoned if it blocks.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <vector>

#include "agent/os/helper.h"
#include "common/frame_rules.h"
#include "proto/gpu_stacks.pb.h"

namespace torchdog::gpu_stacks {

inline constexpr const char* kGpuInspectorCommand = "_gpu_stacks";
// How long past its budget a capture can take.
inline constexpr Seconds kGpuGrace{7};

// The helper's main function.
int RunGpuInspector();

// The processes that have a GPU open or a frame in its runtime, the most wanted first. Importing
// torch only maps the runtime, which does not count. `held` is the one that crashed, or zero.
std::vector<Pid> GpuUsers(const FrameRules& rules, const pb::Snapshot& snapshot, Pid held);

// One capture. Destroying it ends that, with no callback.
class GpuInspector {
 public:
  using Callback = std::function<void(pb::Snapshot)>;

  // `done` is called once, later, and may destroy this object. It gets `host` with a state for each
  // process in the request: one that says why, if nothing could be learnt.
  GpuInspector(EventLoop& loop, const pb::GpuStacksRequest& request, pb::Snapshot host,
               Callback done);
  GpuInspector(const GpuInspector&) = delete;
  GpuInspector& operator=(const GpuInspector&) = delete;
  ~GpuInspector();

  // Calls `done` now, with what there is. `why` explains the states that are missing.
  void Finish(const std::string& why);

 private:
  void OnReply(const pb::GpuStacksReply& reply);
  void Abandon();

  pb::Snapshot snapshot_;
  Callback done_;
  std::set<Pid> awaited_;
  Timer deadline_;
  std::optional<Helper> helper_;
  FrameReader frames_;
};

}  // namespace torchdog::gpu_stacks
