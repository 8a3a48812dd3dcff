// What a run has to work with: the software, the GPUs, and the labels that sum them up.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "agent/supervisor/interpreter.h"
#include "common/device_pool.h"
#include "common/settings.h"
#include "proto/gpu_helper.pb.h"

namespace torchdog {

class Machine {
 public:
  // Throws Cancelled.
  Machine(EventLoop& loop, const Settings& settings, const std::optional<Interpreter>& interpreter);

  const pb::Environment& environment() const { return environment_; }
  const Path& python() const { return python_; }  // Empty if there is none.
  const pb::Inventory& gpus() const { return environment_.gpus(); }
  std::map<std::string, std::string> Labels() const;

  pb::GpuRequest Request(pb::GpuRequest::Task task, const DeviceIds& devices = {}) const;
  // How long a GPU may take to answer.
  Seconds patience() const { return patience_; }
  // "GPU 1 (gfx942, 0000:63:00.0)"
  std::string NameOf(std::uint32_t device) const;
  std::string WhyNoGpu() const;
  // Empty unless a runtime hung or crashed when it was asked for its devices.
  const std::string& listing_failure() const { return listing_failure_; }
  bool HasGpuTorch() const;

 private:
  void FindGpus(EventLoop& loop);
  pb::Inventory AskRuntime(EventLoop& loop);

  Path python_;
  pb::Environment environment_;
  pb::GpuRequest request_;
  Seconds patience_;
  std::string listing_failure_;
};

}  // namespace torchdog
