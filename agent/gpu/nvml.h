// NVIDIA's management library. It ignores the visibility masks, so devices go by their PCI address.
#pragma once

#include <optional>
#include <string>

#include "agent/gpu/library.h"
#include "proto/gpu_helper.pb.h"

namespace torchdog {

class Nvml {
 public:
  // Nothing if it is not installed, or there is no driver.
  static std::optional<Nvml> Load(Library::Search& search);

  std::string DriverVersion() const;
  unsigned DeviceCount() const;
  pb::GpuReply::Usage Usage(const std::string& pci) const;

 private:
  explicit Nvml(Library library) : nvml_(std::move(library)) {}

  Library nvml_;
};

}  // namespace torchdog
