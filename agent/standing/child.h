// A command that the agent runs to its end, with its output in a log.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/os/file.h"
#include "agent/os/kept_tree.h"

namespace torchdog {

class Child {
 public:
  struct Ending {
    // "exited with 1: no such version"
    std::string Describe() const { return last_line.empty() ? how : how + ": " + last_line; }

    std::optional<int> status;  // Nothing unless it exited by itself.
    std::string how;
    std::string last_line;
  };

  // `done` is called once all its descendants are gone too, and may destroy this object. With an
  // empty `log` none is kept. Throws MachineError.
  Child(EventLoop& loop, const pb::Launch& launch, const Path& log,
        std::function<void(const Ending&)> done);

  void LimitTo(Seconds limit);
  // Asks it to end, and kills it if it is slow to.
  void Terminate();
  void Kill(const std::string& how);

 private:
  void OnOutput(std::string_view bytes);
  void OnExit(const KeptTree::Exit& exit);
  void OnCleared();

  std::function<void(const Ending&)> done_;
  std::optional<File> log_;
  std::size_t logged_ = 0;
  std::string tail_;
  Ending ending_;
  Timer deadline_;
  KeptTree tree_;
};

}  // namespace torchdog
