// Where an entry applies: a condition for each of some labels.
//
// A condition is a list of terms, such as "gfx110X, gfx1151" or ">=2.11, <2.13, !=2.12.1". A label
// must be one of the plain values, if there are any, and must meet every comparison.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "common/labels.h"
#include "proto/quarantine_api.pb.h"

namespace torchdog::quarantine {

// Those that torchdog detects, in the order that people name them.
inline constexpr std::array kUsualLabels = {"arch", "os",     "torch", "rocm",
                                            "cuda", "python", "config"};

// The condition in its standard spelling. Throws UsageError.
std::string TidyCondition(const std::string& label, const std::string& condition);

bool Holds(const std::string& label, const std::string& condition, const std::string& value);
bool InScope(const pb::QuarantineEntry& entry, const Labels& labels);

// The condition's values, or nothing if it has a comparison.
std::vector<std::string> PlainValues(const std::string& condition);
// "arch=gfx110X,gfx1151 torch>=2.11"
std::string DescribeScope(const pb::QuarantineEntry& entry);

}  // namespace torchdog::quarantine
