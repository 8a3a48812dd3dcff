// The scheduler's part in a run that several machines share.
#include <algorithm>
#include <ranges>

#include "common/scheduler.h"

namespace torchdog {

void Scheduler::Offer(EntryId file, std::span<const EntryId> tests, Place place) {
  queue_.insert(place == Place::kFirst ? queue_.begin() : queue_.end(),
                {.file = file, .tests = {tests.begin(), tests.end()}});
}

std::vector<EntryId> Scheduler::Withdraw(const std::function<bool(EntryId)>& wanted) {
  std::vector<EntryId> withdrawn;
  const auto take = [&](EntryId entry) {
    if (!wanted(entry)) return false;
    withdrawn.push_back(entry);
    return true;
  };
  const auto sift = [&](Chunk& chunk, std::size_t kept) {
    const auto first = chunk.tests.begin() + static_cast<std::ptrdiff_t>(kept);
    chunk.tests.erase(std::remove_if(first, chunk.tests.end(), take), chunk.tests.end());
  };
  for (Worker& worker : std::views::values(workers_)) {
    if (worker.chunk && worker.chunk->purpose == Purpose::kFirstAttempt) {
      sift(*worker.chunk, worker.leased);
    }
  }
  for (Chunk& chunk : queue_) sift(chunk, 0);
  std::erase_if(queue_, [&](const Chunk& chunk) {
    return files_.at(chunk.file).listed ? chunk.tests.empty() : take(chunk.file);
  });
  return withdrawn;
}

bool Scheduler::Busy() const { return Occupied() > 0; }

std::size_t Scheduler::Vacancies() const {
  return holding_ ? 0 : jobs_ - std::min(jobs_, Occupied());
}

std::size_t Scheduler::Occupied() const {
  const auto working = std::ranges::count_if(std::views::values(workers_), [&](const Worker& w) {
    return w.running || (w.chunk && HasWork(*w.chunk));
  });
  return static_cast<std::size_t>(working) + queue_.size() + retries_.size();
}

std::optional<EntryId> Scheduler::FirstInQueue() const {
  if (queue_.empty()) return std::nullopt;
  return queue_.front().tests.empty() ? queue_.front().file : queue_.front().tests.front();
}

std::vector<EntryId> Scheduler::TestsOf(WorkerId worker) const {
  const std::deque<EntryId>& tests = workers_.at(worker).chunk.value().tests;
  return {tests.begin(), tests.end()};
}

void Scheduler::Witness(WorkerId id, EntryId test, Seconds now) {
  Worker& worker = workers_.at(id);
  if (worker.running == test) return;
  std::deque<EntryId>& tests = worker.chunk.value().tests;
  if (const auto at = std::ranges::find(tests, test); at != tests.end()) tests.erase(at);
  worker.state = Worker::kBusy;
  worker.since = now;
  worker.reached[worker.chunk->file] = worker.running = test;
}

std::vector<Scheduler::Relief> Scheduler::Reliefs(Seconds now) const {
  std::vector<Relief> reliefs;
  std::map<EntryId, Seconds> typical_tests;
  for (const auto& [id, victim] : workers_) {
    if (const std::optional<Cut> cut = CutFor(Worker{}, victim, now, typical_tests)) {
      const std::deque<EntryId>& tests = victim.chunk.value().tests;
      reliefs.push_back(
          {id, {tests.begin() + static_cast<std::ptrdiff_t>(cut->keep), tests.end()}, cut->gain});
    }
  }
  std::ranges::stable_sort(reliefs, std::greater(), &Relief::gain);
  return reliefs;
}

}  // namespace torchdog
