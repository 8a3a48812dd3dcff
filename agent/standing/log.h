// The agent's log, on standard error. Each message becomes one line, with the time.
#pragma once

#include <string_view>

namespace torchdog {

void LogInfo(std::string_view message);
void LogWarning(std::string_view message);

}  // namespace torchdog
