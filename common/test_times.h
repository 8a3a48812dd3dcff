// PyTorch's test-times.json: seconds by build environment, config and file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/shard.h"

namespace torchdog {

// The table that PyTorch itself would use: the environment's, else the default one's. It names
// files as "nn/test_pooling". Throws UsageError.
Timings ParseTestTimes(std::string_view json, const std::string& environment,
                       const std::string& config);

// `file` is as pytest names it, such as "test/nn/test_pooling.py".
std::optional<Seconds> TimeOfFile(const Timings& times, std::string_view file);

}  // namespace torchdog
