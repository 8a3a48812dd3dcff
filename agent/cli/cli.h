#pragma once

#include <string>
#include <vector>

namespace torchdog {

// Runs the command that `words` name, and returns the exit status. Throws UsageError or
// MachineError.
int RunCommandLine(const std::vector<std::string>& words);

}  // namespace torchdog
