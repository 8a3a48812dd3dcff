// The GPU's side of a snapshot as text.
#pragma once

#include <string>

#include "common/display/style.h"
#include "proto/snapshot.pb.h"

namespace torchdog {

// Each is empty if there is nothing of its kind.
std::string FormatGpuState(const pb::Process& process, const Style& style);
std::string FormatDriverLog(const pb::Snapshot& snapshot, const Style& style);
std::string FormatCollectives(const pb::Snapshot& snapshot, const Style& style);

}  // namespace torchdog
