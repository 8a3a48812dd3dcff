// Finds out what this machine can offer just now, and whether its GPUs work.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/standing/config.h"
#include "agent/supervisor/machine.h"
#include "proto/api.pb.h"

namespace torchdog {

struct Survey {
  std::string runner;  // The detected label.
  pb::Offer offer;
  std::string fault;
};

class Surveyor {
 public:
  Surveyor(EventLoop& loop, const AgentConfig& config) : loop_(loop), config_(config) {}

  // Runs the loop until it is done. Throws Cancelled. The first time, it also throws what is wrong
  // with an environment that no set-up step could mend.
  Survey Take();

 private:
  using Interpreters = std::vector<std::optional<Interpreter>>;

  std::optional<Interpreter> Examine(const EnvironmentConfig& environment);
  Machine FindGpus(const Interpreters& interpreters);
  std::string FaultOf(const Machine& machine);
  std::string Vanished(const Machine& machine) const;

  EventLoop& loop_;
  const AgentConfig& config_;
  bool surveyed_ = false;
  std::optional<Machine> fullest_;               // When it had the most GPUs.
  std::map<std::string, std::string> troubles_;  // By environment.
};

}  // namespace torchdog
