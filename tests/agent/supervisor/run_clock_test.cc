#include "agent/supervisor/run_clock.h"

#include <gtest/gtest.h>

namespace torchdog {
namespace {

TEST(RunClock, ASuspendedHourCountsAsOneSecond) {
  RunClock clock;
  for (const auto& [real, judged] :
       {std::pair{0.25, 0.25}, {1.0, 1.0}, {3601.0, 2.0}, {3601.5, 2.5}}) {
    clock.Advance(Seconds(real));
    EXPECT_EQ(clock.Now().count(), judged);
  }
}

}  // namespace
}  // namespace torchdog
