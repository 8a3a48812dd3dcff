// Picks the GPU drivers' trouble out of the kernel's log.
#pragma once

#include <string_view>
#include <vector>

#include "proto/snapshot.pb.h"

namespace torchdog::gpu_stacks {

// Takes lines from /dev/kmsg, dmesg or the system journal. Those that differ only in their numbers
// are folded into the first.
std::vector<pb::DriverMessage> ParseDriverLog(std::string_view text);

}  // namespace torchdog::gpu_stacks
