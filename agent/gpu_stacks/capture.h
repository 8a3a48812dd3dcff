// The ways to get GPU state out of live processes. They all block, so only the helper calls them.
#pragma once

#include <functional>
#include <span>

#include "agent/gpu_stacks/gpu_process.h"
#include "agent/gpu_stacks/time_limit.h"
#include "proto/gpu_stacks.pb.h"

namespace torchdog::gpu_stacks {

struct Job {
  const pb::GpuStacksRequest& request;
  const GpuProcess& process;
  TimeLimit limit;
  // Called as soon as there is a state, because letting go of the process can hang. A later call
  // replaces an earlier one.
  std::function<void(const pb::GpuState&)> report;
};

// These throw MachineError.
void CaptureAmd(const Job& job);
void CaptureNvidia(const Job& job);

// The collectives of the processes that have a flight recorder, and gaps for those that are silent.
pb::Snapshot CaptureCollectives(std::span<const GpuProcess> processes, const TimeLimit& limit);

}  // namespace torchdog::gpu_stacks
