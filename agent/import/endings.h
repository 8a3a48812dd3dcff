// The lines with which a shell, GitHub or run_test.py says that a process or a job has ended.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace torchdog::importer {

struct Ending {
  enum Kind {
    kExited,      // With a status, and no signal.
    kKilled,      // By a signal, or a Windows exception.
    kOverLimit,   // run_test.py's limit on one process.
    kCancelled,   // From outside: a person, a time limit or a shutdown.
    kRunnerLost,  // Nothing can be known of what it did after its last line.
    kNextProcess,
    kNextStep,
    kEndOfLog,
  };

  Kind kind = kEndOfLog;
  std::string how;   // "SIGSEGV", "exit 1", "cancelled"
  std::string line;  // The log's own words.
  bool of_step = false;
  bool of_any_child = false;  // A shell says the same of every command that it runs.

  bool failed() const { return kind <= kRunnerLost && how != "exit 0"; }
};

std::optional<Ending> ParseEnding(std::string_view line);

}  // namespace torchdog::importer
