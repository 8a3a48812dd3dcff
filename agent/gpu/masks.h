// The variables that hide GPUs from a process.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "proto/environment.pb.h"

namespace torchdog {

using Variables = std::map<std::string, std::string>;

// What leaves a process with only these of the devices that it would inherit. "NAME=value" is to be
// set, and "NAME" unset.
std::vector<std::string> MaskFor(pb::Vendor vendor, const Variables& inherited,
                                 std::span<const std::uint32_t> devices);

// Which of the driver's GPUs HIP would show, in its order. Each is given as ROCr's name for it,
// such as "GPU-1901e9d27a3b4ca6".
std::vector<std::size_t> VisibleToHip(const Variables& variables,
                                      std::span<const std::string> uuids);

// "ROCR_VISIBLE_DEVICES=1, HIP_VISIBLE_DEVICES=1", or nothing if no mask is set.
std::string DescribeMasks(const Variables& variables);

}  // namespace torchdog
