// What `torchdog repro` must do again, read from a run's journal.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "agent/journal/run_folder.h"
#include "agent/supervisor/invocation.h"

namespace torchdog {

struct ReproCase {
  // With neither field, the first hang or crash, else the first failure.
  struct Choice {
    std::optional<std::size_t> incident;  // From 1.
    std::string test;                     // An id, or the end of one.
  };
  // Throws UsageError if there is no such trouble in the run.
  static ReproCase Find(const RunFolder& folder, const Choice& choice);

  // For another checkout or machine. Each throws UsageError if what it is given is not there.
  void MoveTo(const Path& directory);
  void UsePython(const std::string& python);

  std::string headline;
  std::string signature;
  std::string watchdog_settings;
  pb::Invocation invocation;
  // Nothing if the trouble came outside any pytest, or before its first file.
  std::optional<TestPath> test;
  bool after_test = false;  // The trouble came later, as the process ended.
  std::vector<TestPath>
      earlier;  // The files that its process only imported, then the tests it ran.
  std::vector<std::string> whole_command;
  bool wrapped = false;       // That command may have set up more than the invocation shows.
  bool dead_context = false;  // Plain pytest does not look for one.
};

}  // namespace torchdog
