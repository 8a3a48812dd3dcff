// What differs between two runs.
#pragma once

#include <optional>
#include <vector>

#include "proto/triage_api.pb.h"

namespace torchdog {

struct TestResult {
  pb::Outcome outcome = pb::OUTCOME_UNSPECIFIED;  // If the run does not have the test.
  double duration_s = 0;
};

std::optional<pb::Comparison::Change::Kind> ChangeBetween(TestResult before, TestResult after);

// Each cell with the base's that is most like it. Every cell of both runs is in a pair.
std::vector<pb::Comparison::Pair> PairCells(const pb::Run& base, const pb::Run& run);

}  // namespace torchdog
