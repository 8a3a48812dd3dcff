#include "agent/watchdog/timed_wait.h"

#include <algorithm>

namespace torchdog {
namespace {

// A sample is stamped when it arrives, a little after it was read.
constexpr Seconds kSlack{0.25};

std::optional<TimedWait> ReadLimit(const pb::Wait& wait, std::uint64_t place, Seconds before,
                                   Seconds now) {
  if (wait.has_remaining_s()) {
    const Seconds end = now + Seconds(wait.remaining_s());
    return TimedWait{place, end - kSlack, end + kSlack};
  }
  if (wait.has_timeout_s()) {
    return TimedWait{place, before + Seconds(wait.timeout_s()), now + Seconds(wait.timeout_s())};
  }
  // A sleep whose arguments cannot be read may end at any time.
  if (wait.kind() == pb::Wait::KIND_SLEEP && !wait.untimed()) {
    return TimedWait{place, now, Seconds::max()};
  }
  return std::nullopt;
}

// A signal or a spurious wake-up makes a caller wait again, for the rest of the same time.
bool Resumes(const TimedWait& old, const TimedWait& next, Seconds now) {
  return old.place == next.place && now < old.latest_end && old.latest_end != Seconds::max() &&
         next.earliest_end <= old.latest_end && old.earliest_end <= next.latest_end;
}

}  // namespace

WaitTracker::Change WaitTracker::Observe(const pb::Thread& thread, std::uint64_t place,
                                         std::uint64_t sleeps, Seconds before, Seconds now) {
  if (!thread.has_wait() || (sleeps == 0 && current_)) return {};
  const pb::Wait& wait = thread.wait();
  const bool can_be_woken = sleeps > 0 && wait.kind() != pb::Wait::KIND_SLEEP;
  const std::optional<TimedWait> next = ReadLimit(wait, place, before, now);
  if (!next) {
    current_.reset();
    return {.woken = can_be_woken};
  }

  const bool same_place = current_ && current_->place == place;
  longest_ = std::max(same_place ? longest_ : Seconds(0),
                      Seconds(std::max(wait.timeout_s(), wait.remaining_s())));
  // Each timeout can cost two sleeps, the second for the interpreter's lock.
  const bool too_often = static_cast<double>(sleeps) > 2 + (2 * (now - before) / longest_);
  const bool early = current_ && now < current_->earliest_end;
  const Change change{.armed = !current_ || !Resumes(*current_, *next, now),
                      .woken = can_be_woken && (early || too_often)};
  if (change.armed) current_ = next;
  return change;
}

}  // namespace torchdog
