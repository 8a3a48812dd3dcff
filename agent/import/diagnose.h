// Gives a job's incidents the signatures and families that a watched run's would have.
#pragma once

#include "agent/import/account.h"
#include "common/error_families.h"
#include "common/frame_rules.h"

namespace torchdog::importer {

// Also finds the incidents that pytest reports as plain failures: pytest-timeout's alarm, a lost
// xdist worker, and the first error from a dead GPU context.
void Diagnose(Account& job, const FrameRules& rules, const ErrorFamilies& errors);

}  // namespace torchdog::importer
