// Recognises a tree that can never run again, so that no timeout need be waited out.
#pragma once

#include <cstdint>
#include <optional>

#include "common/frame_rules.h"
#include "proto/snapshot.pb.h"

namespace torchdog {

// Nothing unless every thread is in an untimed wait that only the tree itself could end, and no
// alarm could interrupt one. A sample is not read in one instant, so it proves nothing alone: two
// with the same result show that no thread ran between them.
//
// The alarm of process `ignore_alarm_of` is a test runner's own timeout, and does not count.
// Nor do the runner's own threads.
std::optional<std::uint64_t> DeadlockFingerprint(const FrameRules& rules,
                                                 const pb::Snapshot& sample,
                                                 std::uint32_t ignore_alarm_of);

}  // namespace torchdog
