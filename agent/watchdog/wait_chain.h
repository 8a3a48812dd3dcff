// Follows a test's thread, through whatever it waits for, to the thread that holds everything up.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "common/duration.h"
#include "common/frame_rules.h"
#include "proto/journal.pb.h"

namespace torchdog {

// What a snapshot cannot show by itself.
struct Circumstances {
  std::uint32_t main = 0;            // The process that runs the tests.
  Seconds elapsed = Seconds::max();  // Threads and processes younger than this are the test's.
  std::set<std::uint32_t> polling;
};

// Points into a snapshot.
struct Waiter {
  const pb::Process* process = nullptr;
  const pb::Thread* thread = nullptr;
  pb::Incident::Cause cause = pb::Incident::CAUSE_UNSPECIFIED;
};

struct WaitChain {
  std::vector<Waiter> path;  // From the main thread to the culprit. Empty if there are no threads.
  std::vector<Waiter> reached;  // Everything that the main thread may be waiting for.
};

WaitChain FollowWaits(const FrameRules& rules, const pb::Snapshot& snapshot,
                      const Circumstances& circumstances);

// The function that a person would say the thread is in, or nothing.
std::string FunctionOf(const FrameRules& rules, const pb::Thread& thread);

}  // namespace torchdog
