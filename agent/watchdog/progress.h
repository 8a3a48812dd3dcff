// Tells, from one sample of a process tree to the next, whether it is getting anywhere.
// docs/judgement.md gives the rules in words.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <unordered_set>
#include <vector>

#include "agent/watchdog/timed_wait.h"
#include "common/frame_rules.h"
#include "proto/snapshot.pb.h"

namespace torchdog {

class Progress {
 public:
  // A thread in a timed wait that it has not armed again and again.
  struct Sleeper {
    const pb::Thread* thread;
    Seconds earliest_end;
  };

  struct Reading {
    bool moved = false;
    double cpu_cores = 0;
    std::vector<Sleeper> sleepers;  // These point into the sample.
    std::set<std::uint32_t> polling;
  };

  // `start` is when the test began.
  Progress(const FrameRules& rules, Seconds start) : rules_(&rules), before_(start) {}

  Reading Observe(const pb::Snapshot& sample, Seconds now);

 private:
  struct ProcessState {
    double cpu_s = 0;
    std::uint64_t io_bytes = 0;
  };
  struct ThreadState {
    double cpu_s = 0;
    double starved_s = 0;
    std::uint64_t sleeps = 0;
    bool running = false;
    WaitTracker waits;
  };
  // The timed waits made from one place. Those that overlap, as ranks' do, are one round.
  struct Rounds {
    int count = 0;
    Seconds end{0};
  };
  struct ThreadReading {
    bool moved = false;
    bool working = false;
    double spinning_s = 0;  // CPU time that went on waiting.
  };

  ThreadReading ObserveThread(const pb::Process& process, const pb::Thread& thread,
                              ThreadState& state, Seconds now, Reading& reading);
  void NoteTimedWait(const pb::Thread& thread, const TimedWait& wait, bool armed, Seconds now,
                     Reading& reading);
  bool IsNovel(std::uint64_t fingerprint);

  const FrameRules* rules_;
  Seconds before_;
  std::map<std::uint32_t, ProcessState> processes_;
  std::map<std::uint32_t, ThreadState> threads_;
  std::map<std::uint64_t, Rounds> rounds_;
  std::unordered_set<std::uint64_t> seen_;
};

}  // namespace torchdog
