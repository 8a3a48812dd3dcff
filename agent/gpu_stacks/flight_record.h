// The file that PyTorch's flight recorder writes for one rank.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "proto/snapshot.pb.h"

namespace torchdog::gpu_stacks {

// The first few collectives that are not completed, after the one before them; or else the last
// few. Nothing if the file is not whole.
std::optional<std::vector<pb::Collective>> ParseFlightRecord(std::string_view bytes,
                                                             std::uint32_t rank);

}  // namespace torchdog::gpu_stacks
