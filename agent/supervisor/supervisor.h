// `torchdog run`: hires workers, gives them their orders, and sees the run to its end.
#pragma once

#include <string>
#include <vector>

#include "common/error.h"
#include "common/settings.h"

namespace torchdog {

// Throws UsageError or MachineError if the run cannot begin, or cannot be recorded.
ExitStatus RunSuite(const Settings& settings, const std::vector<std::string>& pytest_args,
                    Timings timings);

}  // namespace torchdog
