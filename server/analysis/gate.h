// Whether CI may pass, given the verdicts on a run's failures.
#pragma once

#include <span>

#include "common/verdict.h"
#include "proto/triage_api.pb.h"

namespace torchdog {

// `stable` has the run's cells that are not marked as unstable, and `is_whole` says that all their
// failures have findings.
Verdict Gate(std::span<const pb::Finding> findings, bool is_whole,
             std::span<const pb::Cell> stable);

}  // namespace torchdog
