// Finds what the bad sessions have in common that the good ones lack.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

#include "server/analysis/odds.h"
#include "server/analysis/setting.h"

namespace torchdog {

struct Separation {
  struct Condition {
    std::size_t factor;
    std::string text;  // "torch is 2.11.0 or later"
  };

  // It occurs whenever the conditions are met, and so is no flake.
  bool IsExact() const { return !clauses.empty() && inside.good == 0 && outside.bad < inside.bad; }

  // The bad sessions meet all the clauses. The conditions of one clause pick the same sessions.
  std::vector<std::vector<Condition>> clauses;
  Tally inside;  // The sessions that meet them, and the others.
  Tally outside;
  std::set<std::int64_t> runs;     // Of the bad sessions that meet them.
  std::set<std::int64_t> strays;   // The bad sessions among those others.
  const Setting* onset = nullptr;  // The earliest bad one inside, if a condition is on ROCm.
  std::string runner;              // If that is to blame, and nothing else could be.
  std::string scope;               // Empty unless it holds for only one test on one line.
};

// One observation for each session. There are no clauses if chance explains the sessions as well.
Separation Separate(std::span<const Observation> sessions, const Factors& factors);

// One or two sentences.
std::string Describe(const Separation& separation);

}  // namespace torchdog
