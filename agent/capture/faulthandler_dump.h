// Reads the text that Python's faulthandler writes.
#pragma once

#include <map>
#include <string_view>

#include "agent/capture/stack.h"

namespace torchdog {

// Each thread's frames, by pthread handle.
std::map<Address, Stack> ParseFaulthandlerDump(std::string_view text);

}  // namespace torchdog
