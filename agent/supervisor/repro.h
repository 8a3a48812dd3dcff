// `torchdog repro`: finds the smallest pytest command that shows a run's trouble again.
#pragma once

#include "agent/supervisor/repro_case.h"
#include "common/settings.h"

namespace torchdog {

// Its time budget is the settings' deadline. Returns the exit status: red if the trouble showed.
// Throws UsageError or MachineError.
int Reproduce(const Settings& settings, const ReproCase& trouble, std::size_t tries);

}  // namespace torchdog
