// What a cell's workers are doing, for people to watch.
#include "server/fleet/cell.h"

namespace torchdog {
namespace {

// A worker's first test pays for lazy initialisation, so a few seconds say nothing.
constexpr Seconds kNeverOverdue{10};
constexpr Seconds kOverdueWithoutHistory = std::chrono::minutes(5);
constexpr double kOverdueFactor = 3;

}  // namespace

void Cell::AddActivity(Seconds now, pb::Activity& to) const {
  std::map<EntryId, Durations> histories;
  const auto longest_pass = [&](const Roll::Entry& test) {
    const auto [history, added] = histories.try_emplace(test.file);
    if (added) {
      const auto stored = HistoryOf(store_.db, Line(), roll_[test.file].name);
      if (stored) history->second = Durations(*stored, Today());
    }
    return history->second.LongestPass(test.hash);
  };

  for (const Session& session : sessions_) {
    if (!session.live()) continue;
    for (const auto& [number, worker] : session.workers) {
      if (worker.running == kNoEntry) continue;
      const Seconds running = now - worker.since;
      pb::Activity::Work& work = *to.add_work();
      work.set_cell(facts_.id);
      work.set_runner(session.runner);
      work.set_worker(number);
      work.set_test(roll_.NameOf(worker.running));
      work.set_phase(worker.phase);
      work.set_running_s(running.count());
      if (running <= kNeverOverdue) continue;
      const std::optional<Seconds> usual = longest_pass(roll_[worker.running]);
      if (usual) work.set_longest_pass_s(usual->count());
      work.set_overdue(running > (usual ? *usual * kOverdueFactor : kOverdueWithoutHistory));
    }
  }
}

}  // namespace torchdog
