// What an assignment makes the agent run. The server's words go only into variables, and into the
// value of --run.
#pragma once

#include <cstdint>
#include <string>

#include "agent/standing/config.h"
#include "proto/fleet.pb.h"
#include "proto/helpers.pb.h"

namespace torchdog {

// An assignment that has been checked. It points into the config.
struct Task {
  // Throws UsageError unless it is well formed, and names a suite and an environment of `config`.
  static Task Accept(const AgentConfig& config, const pb::PollReply::Assignment& assignment);

  std::string run;
  std::int64_t cell;
  Labels wanted;
  const EnvironmentConfig& environment;
  const SuiteConfig& suite;
};

// `arch` is this machine's label.
pb::Launch SetupLaunch(const AgentConfig& config, const Task& task, const std::string& arch);
// `options` is a file that holds the suite's.
pb::Launch RunLaunch(const AgentConfig& config, const Task& task, const Path& out,
                     const Path& options, const std::string& arch);
pb::Launch UploadLaunch(const AgentConfig& config, const Path& folder);

}  // namespace torchdog
