// `torchdog agent`: offers this machine to a server, and runs one assignment at a time.
#pragma once

#include "agent/standing/config.h"

namespace torchdog {

// Until a signal asks it to stop. Returns the exit status. Throws UsageError or MachineError if it
// cannot start.
int RunAgent(AgentConfig config);

}  // namespace torchdog
