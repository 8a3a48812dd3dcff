// The course of a problem in one test on one line: when it began, and whether it has ended.
#pragma once

#include <span>

#include "server/analysis/odds.h"
#include "server/analysis/setting.h"

namespace torchdog {

struct Course {
  // It has lasted longer than a flake would.
  bool IsSteady() const { return !flaky && spell.bad > (fixed == nullptr ? 1 : 2); }

  const Setting* last_good = nullptr;  // This and `fixed` may be null.
  const Setting* first_bad = nullptr;
  const Setting* last_bad = nullptr;
  const Setting* fixed = nullptr;
  const Setting* first_seen = nullptr;
  Tally all;
  Tally spell;                   // From `first_bad` to `last_bad`.
  std::size_t passes_since = 0;  // After `last_bad`.
  bool flaky = false;
};

// Whether a flake's failures could well all miss so many of the runs in its record.
bool CouldBeLuck(Tally record, std::size_t passes);

// `history` is in order, and has at least one bad observation.
Course TraceCourse(std::span<const Observation> history, const Factors& factors);

}  // namespace torchdog
