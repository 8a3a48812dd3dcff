#pragma once

#include <algorithm>

#include "common/duration.h"

namespace torchdog {

// The time that tests are judged by. It stands still while torchdog itself cannot run, as on a
// paused machine or after Ctrl-Z, so that no test is blamed for those.
class RunClock {
 public:
  // Must be called several times a second.
  void Advance(Seconds real) {
    constexpr Seconds kLongestStep{1};
    now_ += std::min(real - real_, kLongestStep);
    real_ = real;
  }

  Seconds Now() const { return now_; }

 private:
  Seconds real_{0};
  Seconds now_{0};
};

}  // namespace torchdog
