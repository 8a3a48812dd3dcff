#include "agent/gpu_stacks/debug_agent_report.h"

#include <re2/re2.h>

#include <optional>

#include "agent/gpu_stacks/waves.h"
#include "common/kernel_name.h"
#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

std::optional<Wave> ParseWaveHeading(const std::string& line) {
  // A symbol can hold any bracket, so it is whatever lies between the two ends.
  static const RE2 kHeading(
      R"((wave_\d+): pc=0x(\w+) (?:\(kernel_code_entry=[^<]*?(?:<(.*)>)?(?:, kernargs=\w+)?\) )?)"
      R"(\((?:running|stopped(?:, reason: (.*))?)\))");
  Wave wave;
  std::string address;
  if (!RE2::FullMatch(line, kHeading, &wave.name, &address, &wave.kernel, &wave.exception)) {
    return std::nullopt;
  }
  if (wave.exception == "NONE") wave.exception.clear();
  wave.frame = GpuFrame(wave.kernel);
  wave.frame.set_offset(ParseUnsigned(address, 16).value_or(0));
  wave.kernel = GpuFunctionName(wave.kernel);
  return wave;
}

// Source lines are mixed in with the instructions, and the last before the arrow is the wave's.
// Returns whether there is more to read.
bool ReadDisassembly(const std::string& line, pb::Frame& frame) {
  static const RE2 kFile(R"((\S*[/.]\S*):)");
  static const RE2 kSource(R"((\d+)\s.*)");
  std::string file;
  std::uint32_t number = 0;
  if (RE2::FullMatch(line, kFile, &file)) frame.set_file(file);
  if (RE2::FullMatch(line, kSource, &number)) frame.set_line(number);
  return !line.starts_with("=>") && !line.starts_with("End of disassembly");
}

}  // namespace

pb::GpuState ReadDebugAgentReport(std::istream& report) {
  static const RE2 kFunction("Disassembly for function (.*):");
  pb::GpuState state;
  state.set_source(kDebugAgent);
  std::vector<Wave> waves;
  bool in_disassembly = false;
  std::string unknown;
  for (std::string raw; std::getline(report, raw);) {
    // A file that was emptied under its writer begins with a hole.
    std::erase(raw, '\0');
    const std::string line = ValidUtf8(Trim(raw));
    std::string function;
    if (std::optional<Wave> wave = ParseWaveHeading(line)) {
      waves.push_back(std::move(*wave));
      in_disassembly = false;
    } else if (!waves.empty() && RE2::FullMatch(line, kFunction, &function)) {
      waves.back().frame.set_function(GpuFunctionName(function));
      in_disassembly = true;
    } else if (in_disassembly) {
      in_disassembly = ReadDisassembly(line, waves.back().frame);
    } else if (unknown.empty()) {
      unknown = line;
    }
  }

  const auto backtrace = [](const Wave& wave) {
    const bool called = !wave.kernel.empty() && wave.kernel != wave.frame.function();
    return called ? Frames{wave.frame, GpuFrame(wave.kernel)} : Frames();
  };
  // It prints a blank line before it stops the waves, so an idle GPU looks like a wedged one.
  if (waves.empty()) {
    return Unavailable(kDebugAgent,
                       "the debug agent listed no waves" +
                           (unknown.empty() ? ": there are none, or it could not stop them"
                                            : ", and wrote: " + unknown));
  }
  FoldWaves(waves, backtrace, state);
  state.set_status(pb::GpuState::STATUS_BUSY);
  return state;
}

}  // namespace torchdog::gpu_stacks
