#pragma once

#include <algorithm>
#include <random>

#include "common/duration.h"

namespace torchdog {

// Pauses that double, and are spread out so that a fleet does not come back all at once.
class Backoff {
 public:
  Seconds Next() {
    constexpr Seconds kLongest{5};
    pause_ = std::min(pause_ * 2, kLongest);
    return pause_ * std::uniform_real_distribution(0.5, 1.0)(random_);
  }
  void Reset() { pause_ = kShortest; }

 private:
  static constexpr Seconds kShortest{0.125};
  Seconds pause_ = kShortest;
  std::minstd_rand random_{std::random_device()()};
};

}  // namespace torchdog
