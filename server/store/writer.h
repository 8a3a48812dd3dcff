// The one thread that changes the database. Whatever has gathered while it was busy goes into one
// transaction, so many callers share each wait for the disk.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "common/duration.h"
#include "server/store/database.h"
#include "server/store/refusal.h"

namespace torchdog {

struct Task {
  std::size_t bytes = 0;
  // It may throw a Refusal or a UsageError only before it has changed anything.
  std::function<void(Database&)> work;
  std::function<void(const std::optional<Refusal>&)> done;
};

// Runs a task's work, and returns its refusal. Other errors pass through.
std::optional<Refusal> Perform(const Task& task, Database& db);

class Writer {
 public:
  // For what is kept in memory beside the database. When a transaction fails it is unloaded, and
  // later loaded again, just as if the server had restarted.
  struct Memory {
    std::function<void(Database&)> load;
    std::function<void()> tick;  // Several times a second.
    std::function<void()> unload;
  };

  // Loads the memory before it returns.
  Writer(Database db, Memory memory);
  ~Writer() { Stop(); }

  void Add(Task task);
  // Finishes what was added. Later tasks are refused.
  void Stop();

  std::string Trouble() const;
  std::size_t Waiting() const;

 private:
  using Clock = std::chrono::steady_clock;

  void Loop();
  std::optional<Task> Take();
  void RunBatch();
  Refusal Recover(const std::exception& error);

  Database db_;
  Memory memory_;
  bool loaded_ = false;
  Clock::time_point next_tick_;
  Clock::time_point erred_;
  Clock::time_point failed_;
  Clock::duration pause_{0};  // After a failure that lasts.

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<Task> queue_;
  std::size_t queued_bytes_ = 0;
  std::string trouble_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace torchdog
