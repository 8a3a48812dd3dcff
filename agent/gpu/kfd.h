// What AMD's kernel driver shows in sysfs. It needs no library, so it works where HIP does not.
// `root` is "/", except in tests.
#pragma once

#include <string>
#include <vector>

#include "agent/gpu/masks.h"
#include "agent/os/file.h"
#include "proto/gpu_helper.pb.h"

namespace torchdog {

// The GPUs that have a device file here, and that the masks leave.
std::vector<pb::Device> KfdDevices(const Path& root, const Variables& variables);

// Empty for the driver that comes with the kernel.
std::string AmdDriverVersion(const Path& root);

pb::GpuReply::Usage AmdUsage(const Path& root, std::string pci);

}  // namespace torchdog
