#include "agent/watchdog/progress.h"

#include <algorithm>

#include "common/text.h"

namespace torchdog {
namespace {

// Of the CPU time on offer. Polling and ticking stay far below this.
constexpr double kBusyShare = 0.15;
// Interrupting a thread for a sample counts as its sleeping.
constexpr std::uint64_t kSleepsOfSampling = 2;
constexpr int kMostRounds = 2;
constexpr std::size_t kMostFingerprints = 100'000;

bool HasPythonFrames(const pb::Thread& thread) {
  return std::ranges::any_of(thread.frames(), IsPython);
}

// Leaves out the pid: a child started again and again for one purpose is nothing new.
std::uint64_t PlaceOf(const pb::Process& process, const pb::Thread& thread) {
  std::uint64_t hash = 0;
  for (const std::string& word : process.command()) hash = StableHash(word, hash);
  for (const pb::Frame& frame : thread.frames()) {
    if (IsPython(frame)) hash = CombineHash(StableHash(frame.function(), hash), frame.line());
  }
  return hash;
}

template <typename Predicate>
std::uint64_t WithLocals(std::uint64_t hash, const pb::Thread& thread, int first,
                         const Predicate& counts) {
  for (int i = first; i < thread.frames_size(); ++i) {
    const pb::Frame& frame = thread.frames(i);
    if (counts(frame)) hash = CombineHash(CombineHash(hash, frame.offset()), frame.locals());
  }
  return CombineHash(hash, 1);
}

// Such as curl or tar. A shell that polls reads and writes too, but is found waiting for a child.
bool MayBeCopyingData(const pb::Process& process) {
  return process.python().empty() &&
         std::ranges::any_of(process.threads(), [](const pb::Thread& thread) {
           return thread.wait().kind() == pb::Wait::KIND_IO && thread.wait().pids().empty();
         });
}

// Data from outside the tree keeps waking it, as in a download. Only a main thread counts, because
// any other may be listening to a heartbeat.
bool IsReceiving(const pb::Process& process, const pb::Thread& thread, bool woken) {
  const pb::Wait& wait = thread.wait();
  return woken && thread.tid() == process.pid() && wait.kind() == pb::Wait::KIND_IO &&
         wait.pids().empty() && !wait.internal() && !wait.files().empty();
}

}  // namespace

Progress::Reading Progress::Observe(const pb::Snapshot& sample, Seconds now) {
  const double elapsed_s = std::max((now - before_).count(), 1e-3);
  // With nothing to compare it to, the first sample gets the benefit of the doubt.
  const bool first = processes_.empty();
  Reading reading{.moved = first};
  bool working = false;
  std::map<std::uint32_t, ProcessState> processes;
  std::map<std::uint32_t, ThreadState> threads;

  for (const pb::Process& process : sample.processes()) {
    const ProcessState now_state{process.cpu_s(), process.io_bytes()};
    const ProcessState old = first ? now_state : processes_[process.pid()];
    processes[process.pid()] = now_state;
    // This includes what finished threads and children did, unseen, between the samples.
    double work_s = std::max(0.0, process.cpu_s() - old.cpu_s);
    reading.cpu_cores += work_s / elapsed_s;
    for (const pb::Thread& thread : process.threads()) {
      ThreadState& state = threads[thread.tid()] = threads_[thread.tid()];
      if (first) state = {thread.cpu_s(), thread.starved_s(), thread.sleeps()};
      const ThreadReading theirs = ObserveThread(process, thread, state, now, reading);
      reading.moved |= theirs.moved;
      working |= theirs.working;
      work_s -= theirs.spinning_s;
    }
    working |= work_s >= kBusyShare * elapsed_s;
    reading.moved |= process.io_bytes() > old.io_bytes && MayBeCopyingData(process);
  }

  // Sleeps with real work between them are not polling.
  if (working) {
    for (auto& [place, rounds] : rounds_) rounds.count = 1;
  }
  reading.moved |= working;
  processes_ = std::move(processes);
  threads_ = std::move(threads);
  before_ = now;
  return reading;
}

Progress::ThreadReading Progress::ObserveThread(const pb::Process& process,
                                                const pb::Thread& thread, ThreadState& state,
                                                Seconds now, Reading& reading) {
  const double cpu_s = std::max(0.0, thread.cpu_s() - state.cpu_s);
  const double offered_s = (now - before_).count() - (thread.starved_s() - state.starved_s);
  const std::uint64_t sleeps = thread.sleeps() - std::min(state.sleeps, thread.sleeps());
  const bool running = thread.state() == pb::Thread::STATE_RUNNING;
  const bool busy = (cpu_s > 0 && cpu_s >= kBusyShare * offered_s) ||
                    (running && state.running && sleeps <= kSleepsOfSampling);
  state = {thread.cpu_s(), thread.starved_s(), thread.sleeps(), running, state.waits};

  const std::uint64_t place = PlaceOf(process, thread);
  if (const auto waiting = rules_->FindWaiting(thread)) {
    // Only the callers can show that the wait returned: its own variables may count its spins.
    const auto all = [](const pb::Frame&) { return true; };
    return {.moved = waiting->role != FrameRole::kIdle &&
                     IsNovel(WithLocals(place, thread, waiting->frame + 1, all)),
            .spinning_s = cpu_s};
  }

  const WaitTracker::Change change = state.waits.Observe(thread, place, sleeps, before_, now);
  if (const auto& wait = state.waits.current()) {
    NoteTimedWait(thread, *wait, change.armed, now, reading);
  }
  bool moved = IsNovel(place) || IsReceiving(process, thread, change.woken);
  if (change.woken) {
    // A library that collects a child's output changes its variables for each line that the child
    // prints, however stuck that child is.
    const auto counts = [&](const pb::Frame& frame) {
      return IsPython(frame) && (thread.wait().pids().empty() || rules_->IsMeaningful(frame));
    };
    moved |= IsNovel(WithLocals(place, thread, 0, counts));
  }
  // Short uninterruptible sleeps are a disk at work. And a thread that cannot be seen into must be
  // trusted when it stirs.
  const bool unseen = !process.gaps().empty() && !HasPythonFrames(thread);
  moved |= sleeps > 0 && (thread.state() == pb::Thread::STATE_UNINTERRUPTIBLE ||
                          (unseen && thread.tid() == process.pid()));
  return {.moved = moved, .working = busy};
}

void Progress::NoteTimedWait(const pb::Thread& thread, const TimedWait& wait, bool armed,
                             Seconds now, Reading& reading) {
  Rounds& rounds = rounds_[wait.place];
  if (armed) {
    if (now >= rounds.end) ++rounds.count;
    rounds.end = wait.earliest_end;
  }
  if (rounds.count > kMostRounds) {
    reading.polling.insert(thread.tid());
  } else if (now <= wait.latest_end) {
    reading.sleepers.push_back({&thread, wait.earliest_end});
  }
}

bool Progress::IsNovel(std::uint64_t fingerprint) {
  if (seen_.size() >= kMostFingerprints) seen_.clear();
  return seen_.insert(fingerprint).second;
}

}  // namespace torchdog
