// What a server makes of one run, or of two, as text.
#pragma once

#include <string>

#include "common/display/style.h"
#include "proto/triage_api.pb.h"

namespace torchdog {

std::string FormatFindings(const pb::FindingList& list, const Style& style);
std::string FormatGate(const pb::FindingList& list, const Style& style);
std::string FormatComparison(const pb::Comparison& comparison, const Style& style);
std::string FormatUnstable(const pb::UnstableList& list, const Style& style);

}  // namespace torchdog
