// A matrix file: which suites to run on which architectures and versions.
#pragma once

#include <cstdint>
#include <string_view>

#include "proto/api.pb.h"

namespace torchdog {

// The key is empty unless the file gives one. Throws UsageError, with the line.
pb::SubmitRequest ParseMatrix(std::string_view text);

// Throws UsageError, saying what was expected.
std::int32_t ToPriority(std::string_view text);

}  // namespace torchdog
