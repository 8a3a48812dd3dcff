#include "tests/common/fake_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cctype>
#include <utility>

namespace torchdog {
namespace {

constexpr int kLastTick = 10'000;

}  // namespace

FakePool::FakePool(std::vector<FakeFile> files, std::size_t jobs, bool file_per_process)
    : files_(std::move(files)), scheduler_(jobs, file_per_process), tests_(files_.size()) {
  for (; now_ < kLastTick; ++now_) {
    while (Step()) most_workers_ = std::max(most_workers_, workers_.size());
    if (scheduler_.Done()) return;
  }
  ADD_FAILURE() << "the run never ends";
}

std::vector<std::string> FakePool::ByWorker() const {
  std::map<WorkerId, std::size_t> places;
  std::vector<std::string> lists;
  for (const Attempt& attempt : attempts_) {
    const auto [place, is_new] = places.try_emplace(attempt.worker, lists.size());
    (is_new ? lists.emplace_back() : lists[place->second] += " ") += attempt.name;
  }
  return lists;
}

bool FakePool::Step() {
  for (auto& [id, worker] : workers_) {
    if (worker.state == Worker::kIdle || worker.until > now_) continue;
    if (worker.state == Worker::kLeaving) {
      scheduler_.Gone(id);
      workers_.erase(WorkerId{id});
    } else {
      FinishActivity(id, worker);
    }
    return true;
  }
  for (auto& [id, worker] : workers_) {
    if (worker.state == Worker::kIdle && Obey(id, worker)) return true;
  }
  const std::optional<WorkerId> hired = scheduler_.Hire(Seconds(now_));
  if (hired) workers_[*hired].until = now_ + 1;
  return hired.has_value();
}

bool FakePool::Obey(WorkerId id, Worker& worker) {
  const Order order = scheduler_.Next(id, Seconds(now_));
  if (order.kind == Order::kCollect) {
    worker = {Worker::kImporting, now_ + files_[order.file].import_ticks, order.file};
  } else if (order.kind == Order::kRun) {
    worker.batch.assign(order.tests.begin(), order.tests.end());
    StartTest(id, worker);
  } else if (order.kind == Order::kLeave) {
    worker = {Worker::kLeaving, now_};
  }
  return order.kind != Order::kWait;
}

void FakePool::FinishActivity(WorkerId id, Worker& worker) {
  const auto state = std::exchange(worker.state, Worker::kIdle);
  if (state == Worker::kStarting) return AddFiles();
  if (state == Worker::kImporting) return Import(id, worker.entry);

  FakeTest& test = *tests_[worker.entry];
  scheduler_.Finished(id, Seconds(test.ticks));
  if (test.failures-- > 0) {
    scheduler_.Retry(worker.entry);
    if (test.fatal) worker.state = Worker::kLeaving;
  } else if (test.ticks == 0 && !worker.batch.empty()) {
    // Like the plugin, it drops the rest of a batch after a failure or a slow test.
    StartTest(id, worker);
  }
}

void FakePool::AddFiles() {
  if (std::exchange(files_added_, true)) return;
  std::vector<FilePlan> plans;
  for (const FakeFile& file : files_) {
    Seconds total{0};
    for (const FakeTest& test : file.tests) total += Seconds(test.ticks);
    plans.push_back({static_cast<EntryId>(plans.size()),
                     file.timed ? std::optional(total) : std::nullopt, file.tests.size(),
                     file.isolation});
  }
  scheduler_.AddFiles(plans);
}

void FakePool::Import(WorkerId id, EntryId number) {
  FakeFile& file = files_[number];
  if (file.import_failures-- > 0) return scheduler_.CollectFailed(id, true);
  const auto [plans, is_new] = listed_.try_emplace(number);
  for (std::size_t i = 0; is_new && i < file.tests.size(); ++i) {
    FakeTest& test = file.tests[i];
    const char initial = test.name[0];
    plans->second.push_back(
        {static_cast<EntryId>(tests_.size()),
         file.timed ? std::optional(Seconds(test.ticks)) : std::nullopt,
         i > 0 && std::isupper(initial) != 0 && file.tests[i - 1].name[0] == initial, test.serial});
    tests_.push_back(&test);
  }
  scheduler_.Collected(id, plans->second, Seconds(file.import_ticks));
}

void FakePool::StartTest(WorkerId id, Worker& worker) {
  ASSERT_FALSE(worker.batch.empty());
  worker.entry = worker.batch.front();
  worker.batch.pop_front();
  EXPECT_EQ(scheduler_.Started(id, Seconds(now_)), worker.entry);
  const FakeTest& test = *tests_[worker.entry];
  worker.state = Worker::kTesting;
  worker.until = now_ + test.ticks;
  attempts_.push_back({test.name, id, now_, worker.until});
}

}  // namespace torchdog
