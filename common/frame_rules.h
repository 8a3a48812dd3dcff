// What stack frames mean. The built-in table is configs/frames.yaml, and users can add to it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "proto/snapshot.pb.h"

namespace YAML {
class Node;
}

namespace torchdog {

inline bool IsPython(const pb::Frame& frame) { return frame.kind() == pb::Frame::KIND_PYTHON; }

enum class FrameRole {
  kGpuWait,
  kGpuRuntime,
  kCollective,
  kIdle,
  kJoin,
  kResting,
  kHarness,
  kPlumbing
};

class FrameRules {
 public:
  static FrameRules BuiltIn();

  // Adds a table in the format of configs/frames.yaml. Throws UsageError.
  void Add(const YAML::Node& table);

  bool Is(FrameRole role, const pb::Frame& frame) const;
  // Neither the test harness, nor the interpreter, nor a system or standard library.
  bool IsMeaningful(const pb::Frame& frame) const;

  // The thread's innermost meaningful frame, if it has one.
  const pb::Frame* InnermostMeaningful(const pb::Thread& thread) const;
  // Whether that frame has the role, or any frame that it called.
  bool IsIn(FrameRole role, const pb::Thread& thread) const;

  // A thread that the test runner keeps for itself, such as a plugin's server.
  bool IsHarnessThread(const pb::Process& process, const pb::Thread& thread) const;

  // A call that waits for something else, however much CPU it burns.
  struct Waiting {
    FrameRole role;  // kGpuWait, kCollective or kIdle.
    int frame;       // The outermost frame of the wait.
  };
  std::optional<Waiting> FindWaiting(const pb::Thread& thread) const;

 private:
  struct Rule;
  std::map<FrameRole, std::vector<std::shared_ptr<const Rule>>> rules_;
};

}  // namespace torchdog
