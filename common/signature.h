// Names the cause of an incident or a failure, so that one cause has one name across tests,
// Python versions and rebuilt libraries: "v1 hang: hipDeviceSynchronize".
//
// Signatures are stored and compared for months. A change to what these functions return for the
// same input needs a new version prefix.
#pragma once

#include <string>
#include <string_view>

#include "common/frame_rules.h"
#include "proto/journal.pb.h"

namespace torchdog {

// It is followed by the kernel or the frames, if a test was stuck on that GPU.
inline constexpr std::string_view kBrokenGpuSignature = "v1 infra broken GPU";

// `how` qualifies the kind, as "SIGSEGV" does a crash. `thread` may be null.
std::string IncidentSignature(const FrameRules& rules, const pb::Incident& incident,
                              std::string_view how, const pb::Thread* thread);

// From the first line of an error, without what changes between runs: numbers, addresses, paths.
std::string FailureSignature(std::string_view test, std::string_view message);

}  // namespace torchdog
