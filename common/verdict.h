// Whether a run is green, from its ledger alone.
#pragma once

#include <string>

#include "common/error.h"
#include "common/ledger.h"

namespace torchdog {

struct Verdict {
  int status = kExitGreen;  // An ExitStatus, unless it is passed on from a command.
  std::string reason;  // Only when the outcomes do not explain the status, or the run ended early.
};

// Hangs and crashes keep a run red even if a retry passed, unless the user opted out or a
// quarantine covers them.
bool IsRed(const Ledger& ledger, const pb::Incident& incident);

// The reason that a run is green although so many tests failed, or nothing if none did.
std::string ExplainMuted(std::size_t tests);

Verdict Judge(const Ledger& ledger);

}  // namespace torchdog
