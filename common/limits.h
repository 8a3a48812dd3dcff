// How long each phase of a worker's life may stall, and how long it may take.
#pragma once

#include <optional>
#include <string_view>

#include "common/settings.h"

namespace torchdog {

struct Limits {
  Seconds stall{0};
  std::optional<Seconds> total;
  bool tightened = false;  // By the test's history.
  // Where there is no total, a sleep with more than this left to go is a stall.
  Seconds longest_sleep = Seconds::max();
};

// What is known about one test, beyond the settings.
struct TestFacts {
  std::string_view id;
  std::optional<Seconds> marked_timeout;  // From @pytest.mark.timeout.
  // Leave this out for a worker's first test, which pays for lazy initialisation.
  std::optional<Seconds> longest_pass;
};

Limits TestLimits(const Settings& settings, const TestFacts& test);
// For start-up, and for importing a file.
Limits LoadingLimits(const Settings& settings);
Limits ExitLimits(const Settings& settings);
// For what `exec` watches outside any test, which may work for as long as it likes.
Limits WithoutTotal(const Limits& limits);

}  // namespace torchdog
