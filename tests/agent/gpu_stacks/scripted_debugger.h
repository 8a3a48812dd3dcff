// A debugger whose answers are written out in the test.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "agent/gpu_stacks/mi.h"
#include "common/text.h"

namespace torchdog::gpu_stacks {

// An output that stands for a debugger that has run out of time.
inline constexpr const char* kSilence = "";

inline MiReply ReplyFrom(std::string_view output) {
  MiReply reply;
  for (const std::string_view line : Lines(output)) reply.Add(line);
  return reply;
}

// The MI output of a console command that printed `text`.
inline std::string Printed(std::string_view text) {
  const std::string quoted = ConsoleCommand(text);
  return "~" + quoted.substr(quoted.find('"')) + "\n^done";
}

// A command gets the output of the first entry whose key is found in it. The others are unknown.
inline AskDebugger Scripted(std::vector<std::pair<std::string, std::string>> script) {
  return [script = std::move(script), lost = false](const std::string& command) mutable {
    const auto entry = std::ranges::find_if(
        script, [&](const auto& it) { return command.find(it.first) != std::string::npos; });
    const std::string output =
        entry == script.end() ? R"(^error,msg="Undefined command")" : entry->second;
    lost |= output.empty();
    return lost ? MiReply{.error = "no answer", .lost = true} : ReplyFrom(output);
  };
}

}  // namespace torchdog::gpu_stacks
