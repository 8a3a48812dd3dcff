// `torchdog run`: hires workers, gives them their orders, and sees the run to its end.
#pragma once

#include <string>
#include <vector>

#include "agent/report/console.h"
#include "common/settings.h"

namespace torchdog {

// Returns the exit status. Throws UsageError or MachineError if the run cannot begin, or cannot be
// recorded.
int RunSuite(const Settings& settings, const std::vector<std::string>& pytest_args, Timings timings,
             Console::Mode mode = Console::Mode::kFull);

}  // namespace torchdog
