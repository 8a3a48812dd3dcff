#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include "common/duration.h"

namespace torchdog::gpu_stacks {

// A deadline for code that blocks, and so runs outside the event loop.
class TimeLimit {
 public:
  explicit TimeLimit(Seconds length) : length_(length) {}

  Seconds length() const { return length_; }
  Seconds Left() const {
    return std::max<Seconds>(length_ - (std::chrono::steady_clock::now() - start_), Seconds(0));
  }
  bool Passed() const { return Left() <= Seconds(0); }
  // For one step: `most`, or a share of what is left if that is less.
  TimeLimit Part(double share, Seconds most = Seconds::max()) const {
    return TimeLimit(std::min(Left() * share, most));
  }

  // Polls, for what another process does without telling. False if time ran out first.
  template <typename Predicate>
  bool Await(const Predicate& is_done, Seconds period = Seconds(0.1)) const {
    while (!is_done()) {
      if (Passed()) return false;
      std::this_thread::sleep_for(std::min(period, Left()));
    }
    return true;
  }

 private:
  Seconds length_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace torchdog::gpu_stacks
