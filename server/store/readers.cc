#include "server/store/readers.h"

#include <spdlog/spdlog.h>

#include <chrono>
#include <utility>

namespace torchdog {
namespace {

constexpr std::size_t kMostQueuedQuestions = 1024;
constexpr std::size_t kLongestQuestion = 1 << 20;
constexpr std::chrono::minutes kTimeToAnswer{2};

}  // namespace

Readers::Readers(const std::filesystem::path& path, int count) {
  for (int i = 0; i < count; ++i) connections_.emplace_back(path, Database::Mode::kRead);
  for (Database& db : connections_) threads_.emplace_back([this, &db] { Loop(db); });
}

void Readers::Add(Task task) {
  if (task.bytes > kLongestQuestion) {
    return task.done(Refusal(Refusal::kInvalid, "a question may have up to 1 MiB"));
  }
  {
    const std::scoped_lock lock(mutex_);
    if (!stopping_ && queue_.size() < kMostQueuedQuestions) {
      queue_.push_back(std::move(task));
      return wake_.notify_one();
    }
  }
  task.done(Refusal(Refusal::kBusy, "the server is too busy, or is shutting down"));
}

void Readers::Stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : std::exchange(threads_, {})) thread.join();
}

void Readers::Loop(Database& db) {
  std::chrono::steady_clock::time_point deadline;
  std::function<bool()> gives_up = [&] {
    const std::scoped_lock lock(mutex_);
    return stopping_ || std::chrono::steady_clock::now() > deadline;
  };
  db.WatchWith(gives_up);
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    if (queue_.empty()) return;
    const Task task = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();

    std::optional<Refusal> refusal;
    try {
      deadline = std::chrono::steady_clock::now() + kTimeToAnswer;
      const Transaction moment(db, Transaction::Kind::kRead);
      refusal = Perform(task, db);
    } catch (const std::exception& error) {
      spdlog::error("a question could not be answered: {}", error.what());
      if (std::chrono::steady_clock::now() > deadline) {
        refusal = Refusal(Refusal::kBusy, "the answer took over 2 minutes, which is the limit");
      } else {
        refusal = gives_up() ? Refusal(Refusal::kBusy, "the server is shutting down")
                             : Refusal(Refusal::kInternal, error.what());
      }
    }
    task.done(refusal);
  }
}

}  // namespace torchdog
