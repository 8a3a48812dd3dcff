// What rocgdb prints for people. Each table is turned into the rows that its MI command gives.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "agent/gpu_stacks/mi.h"

namespace torchdog::gpu_stacks {

using MiRows = std::vector<MiValue>;

MiRows ParseAgentTable(std::string_view text);
MiRows ParseQueueTable(std::string_view text);
MiRows ParseDispatchTable(std::string_view text);
// Only the waves. Each row's `frame` is text, for FrameFromText.
MiRows ParseThreadTable(std::string_view text);

// The signal that each thread has received, by the thread's number.
std::map<std::string, std::string> ParseSignals(std::string_view text);
// The warnings that mean it sees no GPU, or not all of one. It goes on with the host's threads.
std::vector<std::string> GpuWarnings(std::string_view text);

}  // namespace torchdog::gpu_stacks
