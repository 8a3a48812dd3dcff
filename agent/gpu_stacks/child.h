// A program to talk to, line by line, with a deadline on every wait.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/gpu_stacks/time_limit.h"
#include "agent/os/process_tree.h"

namespace torchdog::gpu_stacks {

class Child {
 public:
  // `variables` are "NAME=value", added to ours. Its errors are mixed with its output. It dies with
  // this process. Throws MachineError.
  Child(std::vector<std::string> words, std::vector<std::string> variables);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  // Kills it, and what it started, without waiting.
  ~Child();

  // Never blocks. What it does not read is dropped.
  void Write(std::string_view text) const;
  // Nothing if it has ended, or at the limit.
  std::optional<std::string> ReadLine(const TimeLimit& limit);
  // Discards its output until then. False at the limit.
  bool AwaitEnd(const TimeLimit& limit);
  bool ended() const { return ended_; }
  Pid pid() const { return pid_; }

 private:
  Pid pid_ = 0;
  int handle_ = -1;
  std::string unread_;
  bool ended_ = false;
};

}  // namespace torchdog::gpu_stacks
