#include "server/store/writer.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "server/store/schema.h"

namespace torchdog {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kWriterTick{200};
constexpr milliseconds kLongestBatch{100};
constexpr milliseconds kShortestPause{500};
constexpr milliseconds kLongestPause{8000};
constexpr std::size_t kMostQueuedBytes = 24 << 20;
constexpr std::size_t kMostQueuedChanges = 8192;
// Heartbeats get through a flood of uploads.
constexpr std::size_t kSmallTask = 4096;

}  // namespace

std::optional<Refusal> Perform(const Task& task, Database& db) {
  try {
    task.work(db);
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const UsageError& error) {
    return Refusal(Refusal::kInvalid, error.what());
  }
  return std::nullopt;
}

Writer::Writer(Database db, Memory memory) : db_(std::move(db)), memory_(std::move(memory)) {
  // A full disk must not keep the server from starting, and serving what it has.
  RunBatch();
  thread_ = std::thread([this] { Loop(); });
}

void Writer::Add(Task task) {
  {
    const std::scoped_lock lock(mutex_);
    const bool has_room = task.bytes <= kSmallTask || queued_bytes_ < kMostQueuedBytes;
    if (!stopping_ && has_room && queue_.size() < kMostQueuedChanges) {
      queued_bytes_ += task.bytes;
      queue_.push_back(std::move(task));
      return wake_.notify_one();
    }
  }
  task.done(Refusal(Refusal::kBusy, "the server is too busy, or is shutting down"));
}

void Writer::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

std::string Writer::Trouble() const {
  const std::scoped_lock lock(mutex_);
  return trouble_;
}

std::size_t Writer::Waiting() const {
  const std::scoped_lock lock(mutex_);
  return queue_.size();
}

void Writer::Loop() {
  while (true) {
    {
      std::unique_lock lock(mutex_);
      wake_.wait_for(lock, kWriterTick, [this] { return stopping_ || !queue_.empty(); });
      if (stopping_ && queue_.empty()) break;
    }
    if (Clock::now() >= failed_ + pause_) {
      RunBatch();
      continue;
    }
    while (const std::optional<Task> task = Take())
      task->done(Refusal(Refusal::kNoSpace, Trouble()));
  }
  memory_.unload();
}

std::optional<Task> Writer::Take() {
  const std::scoped_lock lock(mutex_);
  if (queue_.empty()) return std::nullopt;
  Task task = std::move(queue_.front());
  queue_.pop_front();
  queued_bytes_ -= task.bytes;
  return task;
}

void Writer::RunBatch() {
  std::vector<std::pair<Task, std::optional<Refusal>>> batch;
  try {
    Transaction transaction(db_, Transaction::Kind::kWrite);
    if (!loaded_) memory_.load(db_);
    loaded_ = true;
    const bool troubled = !Trouble().empty();
    // A write, so that the commit shows whether the disk is back.
    if (troubled) db_.Script(fmt::format("PRAGMA user_version = {}", LatestFormat()));
    for (const auto end = Clock::now() + kLongestBatch; Clock::now() < end;) {
      std::optional<Task> next = Take();
      if (!next) break;
      auto& [task, refusal] = batch.emplace_back(std::move(*next), std::nullopt);
      refusal = Perform(task, db_);
      task.work = nullptr;  // With its request.
    }
    if (Clock::now() >= next_tick_) {
      next_tick_ = Clock::now() + kWriterTick;
      memory_.tick();
    }
    transaction.Commit();
    if (troubled) {
      spdlog::info("the database can be written again");
      const std::scoped_lock lock(mutex_);
      trouble_.clear();
    }
  } catch (const std::exception& error) {
    const Refusal failure = Recover(error);
    for (auto& [task, refusal] : batch) refusal = failure;
  }
  for (const auto& [task, refusal] : batch) task.done(refusal);
}

Refusal Writer::Recover(const std::exception& error) {
  memory_.unload();
  const bool was_loaded = std::exchange(loaded_, false);
  const std::string message = fmt::format("nothing can be stored: {}", error.what());
  spdlog::error("{}", message);
  const auto* of_store = dynamic_cast<const StoreError*>(&error);
  // Each reload starts the leases afresh, so an error that repeats must show as trouble.
  const bool repeats = std::exchange(erred_, Clock::now()) + kLongestPause > Clock::now();
  if (was_loaded && !repeats && (of_store == nullptr || !of_store->of_disk())) {
    return {Refusal::kInternal, error.what()};
  }
  // Loading takes time, so it is tried less often while the trouble lasts.
  const bool lasts = Clock::now() < failed_ + 2 * kLongestPause;
  pause_ = std::clamp<Clock::duration>(lasts ? 2 * pause_ : Clock::duration(0), kShortestPause,
                                       kLongestPause);
  failed_ = Clock::now();
  const std::scoped_lock lock(mutex_);
  trouble_ = message;
  return {Refusal::kNoSpace, message};
}

}  // namespace torchdog
