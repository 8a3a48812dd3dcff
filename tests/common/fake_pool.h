// Drives a Scheduler as the supervisor does, with workers that only pretend and a fake clock.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "common/scheduler.h"

namespace torchdog {

// Times are in ticks, each a second to the scheduler.
struct FakeTest {
  std::string name;  // Neighbours that begin with the same capital letter are a class.
  int ticks = 1;
  bool serial = false;
  int failures = 0;    // It fails this often, and is retried each time.
  bool fatal = false;  // Each failure kills the worker.
};

struct FakeFile {
  std::vector<FakeTest> tests;
  Isolation isolation = Isolation::kNone;
  bool timed = true;  // The scheduler is given true estimates.
  int import_ticks = 1;
  int import_failures = 0;  // Each is retried.
};

class FakePool {
 public:
  struct Attempt {
    std::string name;
    WorkerId worker;
    int began;
    int ended;
  };

  // Runs the whole suite.
  FakePool(std::vector<FakeFile> files, std::size_t jobs, bool file_per_process = false);

  int now() const { return now_; }
  std::size_t most_workers() const { return most_workers_; }
  const std::vector<Attempt>& attempts() const { return attempts_; }
  // For each worker that ran any, its tests with spaces between. The first to run one is first.
  std::vector<std::string> ByWorker() const;

 private:
  struct Worker {
    enum { kStarting, kIdle, kImporting, kTesting, kLeaving } state = kStarting;
    int until = 0;
    EntryId entry = 0;
    std::deque<EntryId> batch;
  };

  // These return whether anything changed.
  bool Step();
  bool Obey(WorkerId id, Worker& worker);

  void FinishActivity(WorkerId id, Worker& worker);
  void AddFiles();
  void Import(WorkerId id, EntryId number);
  void StartTest(WorkerId id, Worker& worker);

  std::vector<FakeFile> files_;
  Scheduler scheduler_;
  bool files_added_ = false;
  std::vector<FakeTest*> tests_;  // By EntryId, and null for a file.
  std::map<EntryId, std::vector<TestPlan>> listed_;
  std::map<WorkerId, Worker> workers_;
  std::vector<Attempt> attempts_;
  std::size_t most_workers_ = 0;
  int now_ = 0;
};

}  // namespace torchdog
