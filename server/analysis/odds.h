// How well a rate of failure that is not known beforehand explains some runs. All are natural
// logarithms of probabilities, so they add up, and the higher the better.
#pragma once

#include <cstddef>

namespace torchdog {

struct Tally {
  void Add(bool is_bad) { ++(is_bad ? bad : good); }
  std::size_t total() const { return bad + good; }
  Tally operator+(Tally other) const { return {bad + other.bad, good + other.good}; }
  Tally operator-(Tally other) const { return {bad - other.bad, good - other.good}; }

  std::size_t bad = 0;
  std::size_t good = 0;
};

// Of one sequence with these counts, if every rate is as likely as any other.
double LogOddsAtAnyRate(Tally tally);

}  // namespace torchdog
