// Sends the run folders that their own runs could not, one at a time and beside any other work.
#pragma once

#include <map>
#include <optional>

#include "agent/standing/child.h"
#include "agent/standing/config.h"
#include "agent/standing/work_folder.h"

namespace torchdog {

class Backlog {
 public:
  Backlog(EventLoop& loop, const AgentConfig& config, const WorkFolder& work)
      : loop_(loop), config_(config), work_(work) {}

  // A job has ended, and may have left one.
  void LookAgain() { may_have_any_ = true; }
  // For when the server has just answered.
  void SendNext();

 private:
  void OnEnd(const Path& folder, const Child::Ending& ending);

  EventLoop& loop_;
  const AgentConfig& config_;
  const WorkFolder& work_;
  std::optional<Child> upload_;
  std::map<Path, Seconds> not_before_;
  bool may_have_any_ = true;
};

}  // namespace torchdog
