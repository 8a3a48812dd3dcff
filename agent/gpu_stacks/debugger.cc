#include "agent/gpu_stacks/debugger.h"

#include <fmt/core.h>

#include "common/text.h"

namespace torchdog::gpu_stacks {

Debugger::Debugger(const Path& program, const TimeLimit& limit)
    : name_(ValidUtf8(program.filename().string())),
      limit_(limit),
      child_({program, "-q", "-nx", "--interpreter=mi"}, {"LC_ALL=C"}) {
  // Nothing that is slow, asks a question or uses the network. A build may lack some of these.
  for (const char* setting :
       {"debuginfod enabled off", "auto-load python-scripts off", "confirm off", "width 0",
        "print thread-events off", "print frame-arguments none"}) {
    Ask(fmt::format("-gdb-set {}", setting));
  }
}

Debugger::~Debugger() {
  // It detaches as it exits. A busy one reads no command, but does the same for SIGTERM.
  child_.Write("-gdb-exit\n");
  if (why_lost_.empty() && child_.AwaitEnd(TimeLimit(kTimeToLeave / 2))) return;
  Terminate(child_.pid());
  child_.AwaitEnd(TimeLimit(kTimeToLeave / 2));
}

MiReply Debugger::Ask(const std::string& command) {
  MiReply reply;
  if (why_lost_.empty()) {
    child_.Write(command + "\n");
    while (const std::optional<std::string> line = child_.ReadLine(limit_)) {
      if (reply.Add(*line)) return reply;
    }
    const std::string_view step = std::string_view(command).substr(0, command.find(' '));
    const std::string last_words = OneLine(LastLine(reply.log));
    why_lost_ = child_.ended()
                    ? fmt::format("{} died{}{}", name_, last_words.empty() ? "" : ": ", last_words)
                    : fmt::format("{} gave no answer to {} within its {} (--gpu-stacks-timeout)",
                                  name_, step, FormatDuration(limit_.length()));
  }
  reply.lost = true;
  reply.error = why_lost_;
  return reply;
}

}  // namespace torchdog::gpu_stacks
