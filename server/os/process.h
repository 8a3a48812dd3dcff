// The server's own process.
#pragma once

#include <cstdint>
#include <string>

#include "common/duration.h"

namespace torchdog {

// A closed connection or a limit on file sizes then fails one write, and not the process.
void IgnoreWriteSignals();

// Raises the limit on open files as far as is allowed, and returns it.
std::uint64_t RaiseFileLimit();

// Keeps SIGTERM and SIGINT for AwaitStopSignal. Call it before any thread is started.
void HoldStopSignals();
// The name of the one that came, or nothing.
std::string AwaitStopSignal(Seconds timeout);

}  // namespace torchdog
