// Snapshots as text.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "common/display/style.h"
#include "proto/snapshot.pb.h"

namespace torchdog {

// The threads in `first` come first, in that order. The others follow, identical ones folded.
std::string FormatSnapshot(const pb::Snapshot& snapshot, std::span<const std::uint32_t> first,
                           const Style& style);

}  // namespace torchdog
