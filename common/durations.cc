#include "common/durations.h"

#include <algorithm>
#include <ranges>

namespace torchdog {
namespace {

constexpr std::uint32_t kDaysRemembered = 30;

}  // namespace

std::uint32_t Today() {
  const auto days = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  return static_cast<std::uint32_t>(days.time_since_epoch().count());
}

Durations::Durations(const pb::FileHistory& stored, std::uint32_t today) {
  const int count = std::min({stored.test_hashes_size(), stored.durations_s_size(),
                              stored.longest_passes_s_size(), stored.longest_pass_days_size()});
  tests_.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) {
    const std::uint32_t day = stored.longest_pass_days(i);
    tests_[stored.test_hashes(i)] = {
        stored.durations_s(i), day + kDaysRemembered < today ? -1 : stored.longest_passes_s(i),
        day};
  }
}

void Durations::Add(std::uint64_t test, pb::Outcome outcome, float duration_s,
                    std::uint32_t today) {
  if (outcome == pb::OUTCOME_NOT_RUN) return;
  Test& known = tests_[test];
  known.duration_s = duration_s;
  const bool passed = outcome == pb::OUTCOME_PASSED || outcome == pb::OUTCOME_XPASSED;
  // An old record is renewed before it expires, so a test that runs nightly always has one.
  const bool aging = known.longest_pass_day + (kDaysRemembered / 2) < today;
  if (passed && (aging || duration_s >= known.longest_pass_s)) {
    known.longest_pass_s = std::max(duration_s, aging ? known.longest_pass_s / 2 : 0);
    known.longest_pass_day = today;
  }
}

Seconds Durations::Total() const {
  Seconds sum{0};
  for (const Test& test : std::views::values(tests_)) sum += Seconds(test.duration_s);
  return sum;
}

std::optional<Seconds> Durations::Latest(std::uint64_t test) const {
  const auto found = tests_.find(test);
  if (found == tests_.end()) return std::nullopt;
  return Seconds(found->second.duration_s);
}

std::optional<Seconds> Durations::LongestPass(std::uint64_t test) const {
  const auto found = tests_.find(test);
  if (found == tests_.end() || found->second.longest_pass_s < 0) return std::nullopt;
  return Seconds(found->second.longest_pass_s);
}

pb::FileHistory Durations::Stored() const {
  pb::FileHistory stored;
  for (const auto& [hash, test] : tests_) {
    stored.add_test_hashes(hash);
    stored.add_durations_s(test.duration_s);
    stored.add_longest_passes_s(test.longest_pass_s);
    stored.add_longest_pass_days(test.longest_pass_day);
  }
  return stored;
}

}  // namespace torchdog
