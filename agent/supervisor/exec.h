// `torchdog exec`: watches any command, and passes on its streams and its status.
#pragma once

#include <string>
#include <vector>

#include "common/settings.h"

namespace torchdog {

// Returns the exit status. Throws UsageError or MachineError if the command cannot be started, or
// the run cannot be recorded.
int Exec(const Settings& settings, const std::vector<std::string>& command);

}  // namespace torchdog
