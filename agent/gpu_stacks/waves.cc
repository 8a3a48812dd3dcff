#include "agent/gpu_stacks/waves.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "common/kernel_name.h"
#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

constexpr int kMostGroups = 32;
constexpr int kMostBacktraces = 8;
// PyTorch's kernels are inlined this deep, and the kernel is the last frame.
constexpr int kMostWaveFrames = 64;

struct WaveGroup {
  const Wave* example = nullptr;
  std::uint32_t count = 0;
};

std::vector<WaveGroup> GroupWaves(const std::vector<Wave>& waves) {
  using Text = std::string_view;
  std::map<std::tuple<Text, Text, Text, Text, std::uint64_t>, std::size_t> places;
  std::vector<WaveGroup> groups;
  for (const Wave& wave : waves) {
    const pb::Frame& frame = wave.frame;
    const std::uint64_t place = frame.line() > 0 ? frame.line() : frame.offset();
    const auto [found, is_new] = places.try_emplace(
        {wave.kernel, wave.exception, frame.function(), frame.file(), place}, groups.size());
    if (is_new) groups.push_back({&wave});
    groups[found->second].count += wave.count;
  }
  std::ranges::stable_sort(groups, std::greater(), [](const WaveGroup& group) {
    return std::pair(!group.example->exception.empty(), group.count);
  });
  return groups;
}

}  // namespace

pb::Frame GpuFrame(std::string_view function) {
  pb::Frame frame;
  frame.set_kind(pb::Frame::KIND_GPU);
  const std::string name = GpuFunctionName(function);
  frame.set_function(name.empty() ? "??" : name);
  return frame;
}

pb::Frame FrameFromMi(const MiValue& frame) {
  pb::Frame result = GpuFrame(frame["func"].text);
  const std::string_view address = frame["addr"].text;
  if (address.starts_with("0x")) {
    result.set_offset(ParseUnsigned(address.substr(2), 16).value_or(0));
  }
  result.set_file(frame["file"].text);
  result.set_line(static_cast<std::uint32_t>(ParseUnsigned(frame["line"].text).value_or(0)));
  result.set_module(frame["from"].text);
  return result;
}

pb::Frame FrameFromText(std::string_view text) {
  static const RE2 kFrame(R"((?:0x(\S+) in )?(.*?)(?: at (\S+):(\d+)| from (\S+))?)");
  std::string address;
  std::string call;
  std::string file;
  std::string line;
  std::string module;
  RE2::FullMatch(Trim(text), kFrame, &address, &call, &file, &line, &module);
  // The arguments' values follow a space. A name can have its parameters' types too, with none.
  static const RE2 kArguments(R"( \((|[\w@]+=.*)\)$)");
  RE2::Replace(&call, kArguments, "");
  pb::Frame frame = GpuFrame(call);
  frame.set_offset(ParseUnsigned(address, 16).value_or(0));
  frame.set_file(file);
  frame.set_line(static_cast<std::uint32_t>(ParseUnsigned(line).value_or(0)));
  frame.set_module(module);
  return frame;
}

Frames ParseBacktrace(std::string_view text) {
  static const RE2 kNumbered(R"(#\d+ +(.*))");
  Frames frames;
  for (const std::string_view line : Lines(text)) {
    std::string frame;
    if (RE2::FullMatch(line, kNumbered, &frame)) frames.push_back(FrameFromText(frame));
  }
  return frames;
}

Frames AskBacktrace(const AskDebugger& ask, const std::string& thread) {
  const MiReply reply =
      ask(fmt::format("-stack-list-frames {}0 {}", thread.empty() ? "" : "--thread " + thread + " ",
                      kMostWaveFrames - 1));
  Frames frames;
  for (const MiValue& frame : reply.results["stack"].items) frames.push_back(FrameFromMi(frame));
  if (!frames.empty() || reply.lost) return frames;
  // MI gives nothing if unwinding fails part of the way, where the console gives what it has.
  const std::string prefix = thread.empty() ? "" : "thread apply " + thread + " ";
  return ParseBacktrace(
      ask(ConsoleCommand(fmt::format("{}bt {}", prefix, kMostWaveFrames))).console);
}

void FoldWaves(const std::vector<Wave>& waves, const std::function<Frames(const Wave&)>& backtrace,
               pb::GpuState& state) {
  std::size_t places_left_out = 0;
  std::size_t waves_left_out = 0;
  for (const auto& [wave, count] : GroupWaves(waves)) {
    if (state.waves_size() == kMostGroups) {
      ++places_left_out;
      waves_left_out += count;
      continue;
    }
    Frames frames = state.waves_size() < kMostBacktraces ? backtrace(*wave) : Frames();
    if (frames.empty()) frames = {wave->frame};
    const auto outermost = std::find_if(frames.rbegin(), frames.rend() - 1,
                                        [](const auto& frame) { return frame.function() != "??"; });
    pb::GpuState::Waves& group = *state.add_waves();
    group.set_kernel(wave->kernel.empty() ? outermost->function() : wave->kernel);
    group.set_count(count);
    group.set_exception(wave->exception);
    group.set_example(wave->name);
    group.mutable_frames()->Add(frames.begin(), frames.end());
  }
  if (places_left_out > 0) {
    state.add_gaps(fmt::format("left out: {} at {}", Plural(waves_left_out, "more wave"),
                               Plural(places_left_out, "other place")));
  }
}

pb::GpuState Unavailable(std::string_view source, std::string_view why) {
  pb::GpuState state;
  state.set_status(pb::GpuState::STATUS_UNAVAILABLE);
  state.set_source(std::string(source));
  state.add_gaps(OneLine(why));
  return state;
}

}  // namespace torchdog::gpu_stacks
