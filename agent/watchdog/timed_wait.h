// Follows one thread's waits from sample to sample. The kernel shows only the wait in progress and
// how often the thread has blocked, so what happened in between is inferred.
#pragma once

#include <cstdint>
#include <optional>

#include "common/duration.h"
#include "proto/snapshot.pb.h"

namespace torchdog {

// A wait with a limit. A relative limit is known only to have been armed between two samples.
struct TimedWait {
  std::uint64_t place = 0;
  Seconds earliest_end{0};
  Seconds latest_end{0};
};

class WaitTracker {
 public:
  struct Change {
    bool armed = false;  // It began a timed wait.
    bool woken = false;  // Something other than its own timeout ended a wait.
  };

  // `sleeps` is how often the thread blocked between the samples at `before` and `now`.
  Change Observe(const pb::Thread& thread, std::uint64_t place, std::uint64_t sleeps,
                 Seconds before, Seconds now);

  // The timed wait that it is in, or was in when last seen asleep.
  const std::optional<TimedWait>& current() const { return current_; }

 private:
  std::optional<TimedWait> current_;
  Seconds longest_{0};
};

}  // namespace torchdog
