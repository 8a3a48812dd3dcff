// Finds a small set of earlier tests that still make a later one fail.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

namespace torchdog {

// Whether the failure follows these candidates, given in order. Nothing ends the search.
using Trial = std::function<std::optional<bool>(const std::vector<std::size_t>&)>;

struct Reduction {
  std::vector<std::size_t> kept;  // The fewest that a trial has shown to be enough.
  bool finished = false;
};

// Candidates 0 to `count` - 1 together must be known to cause the failure, and none at all not to.
// Each culprit costs about log2(count) trials, and none of them is longer than the last to fail.
Reduction Reduce(std::size_t count, const Trial& trial);

}  // namespace torchdog
