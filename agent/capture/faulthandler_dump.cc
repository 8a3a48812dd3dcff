#include "agent/capture/faulthandler_dump.h"

#include <re2/re2.h>

#include "common/text.h"

namespace torchdog {

std::map<Address, Stack> ParseFaulthandlerDump(std::string_view text) {
  static const RE2 kThread(R"((?:Current t|T)hread 0x([0-9a-f]+) .*)");
  static const RE2 kFrame(R"re(  File "(.*)", line (\d+|\?+) in (.*))re");

  std::map<Address, Stack> threads;
  Stack* stack = nullptr;
  for (const std::string_view raw : Lines(text)) {
    const std::string line = ValidUtf8(raw);
    Address pthread = 0;
    std::string number;
    pb::Frame frame;
    if (RE2::FullMatch(line, kThread, RE2::Hex(&pthread))) {
      stack = &threads[pthread];
      stack->clear();
    } else if (stack != nullptr && RE2::FullMatch(line, kFrame, frame.mutable_file(), &number,
                                                  frame.mutable_function())) {
      frame.set_kind(pb::Frame::KIND_PYTHON);
      frame.set_line(static_cast<std::uint32_t>(ParseUnsigned(number).value_or(0)));
      stack->push_back({std::move(frame)});
    }
  }
  return threads;
}

}  // namespace torchdog
