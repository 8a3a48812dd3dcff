// Where to cut the tests that one worker has left, so that an idle worker can take the tail.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "common/duration.h"

namespace torchdog {

struct SplitTest {
  Seconds estimate;
  bool continues_class;  // It is in the same class as the test before it.
};

struct Cut {
  std::size_t keep;  // How many tests stay with their worker.
  Seconds gain;      // How much sooner the last of them will end.
};

// `owner_delay` and `helper_delay` are how long each worker needs before it can start on these
// tests. Returns nothing when no cut is worth repeating the file's or the class's set-up.
std::optional<Cut> ChooseCut(std::span<const SplitTest> tests, Seconds owner_delay,
                             Seconds helper_delay);

}  // namespace torchdog
