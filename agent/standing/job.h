// One assignment: the environment's set-up step, and then `torchdog run`.
#pragma once

#include <optional>
#include <string>

#include "agent/standing/child.h"
#include "agent/standing/launches.h"

namespace torchdog {

class Job {
 public:
  using Failure = pb::PollRequest::Failure;

  // `arch` is this machine's label.
  Job(EventLoop& loop, const AgentConfig& config, Task task, Path folder, std::string arch);

  // Runs the loop until nothing of the job is left. Failed tests are no failure of the job, and
  // nor is being stopped. Throws MachineError.
  std::optional<Failure> Run();

  // The cell has ended. Only a set-up step needs telling: a run hears of it by itself.
  void Abandon();
  // The run gets time for its report, unless this is the second time.
  void Stop();

 private:
  std::optional<Failure> SetUp();
  std::optional<Failure> RunTests();
  Child::Ending Await(const pb::Launch& launch, const Path& log, std::optional<Seconds> limit);

  EventLoop& loop_;
  const AgentConfig& config_;
  Task task_;
  Path folder_;
  std::string arch_;
  std::optional<Child> child_;
  bool testing_ = false;
  bool abandoned_ = false;
  bool stopped_ = false;
};

Job::Failure FailureOf(std::int64_t cell, const std::string& reason, bool lasting);

}  // namespace torchdog
