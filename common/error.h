// The errors that end a command with a message rather than a result.
#pragma once

#include <stdexcept>
#include <string>

namespace torchdog {

enum ExitStatus { kExitGreen = 0, kExitRed = 1, kExitUsage = 2, kExitIncomplete = 3 };

// The command line, the configuration or an input file is wrong.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The machine cannot do what was asked.
class MachineError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A signal came before there was a run to record it.
class Cancelled : public MachineError {
 public:
  explicit Cancelled(const std::string& signal) : MachineError("cancelled by " + signal) {}
};

}  // namespace torchdog
