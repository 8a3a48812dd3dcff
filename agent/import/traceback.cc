#include "agent/import/traceback.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "agent/import/match.h"
#include "agent/import/test_names.h"
#include "common/text.h"

namespace torchdog::importer {
namespace {

// A frame is followed by its source, and by marks beneath that.
constexpr int kLinesOfFrame = 4;

bool IsChainLink(std::string_view line) {
  return line.starts_with("During handling of the above exception") ||
         line.starts_with("The above exception was the direct cause");
}

// pytest marks the exception's lines with an E, and indents them all alike.
std::string MarkedMessage(const std::vector<std::string_view>& lines) {
  std::string message;
  std::size_t indent = 0;
  bool inside = false;
  for (const std::string_view line : lines) {
    const bool marked = line == "E" || line.starts_with("E ");
    if (marked && !inside) {
      message.clear();
      indent = line.find_first_not_of(' ', 1);
    }
    if (marked) message.append(line.substr(std::min(indent, line.size()))).append("\n");
    inside = marked;
  }
  return std::string(Trim(message));
}

// A message may quote another traceback, so it is the first unindented line after the frames.
std::string PlainMessage(const std::vector<std::string_view>& lines) {
  std::string message;
  bool after_frame = false;
  for (const std::string_view line : lines) {
    if (IsChainLink(line)) {
      message.clear();
      after_frame = false;
    } else if (!message.empty() || (after_frame && !line.empty() && line[0] != ' ')) {
      message.append(line).append("\n");
    } else if (line.starts_with("  File \"")) {
      after_frame = true;
    }
  }
  return std::string(Trim(message));
}

}  // namespace

std::optional<pb::Frame> ParseFrame(std::string_view line) {
  static const RE2 kPython(R"re(^\s*File "(.*)", line (\d+|\?+),? in (.+)$)re");
  static const RE2 kPytest(R"(^(\S+\.py):(\d+): in (\S+)$)");
  pb::Frame frame;
  std::string number;
  if (!Match(line, Has(line, "File \"") ? kPython : kPytest, frame.mutable_file(), &number,
             frame.mutable_function())) {
    return std::nullopt;
  }
  frame.set_kind(pb::Frame::KIND_PYTHON);
  frame.set_line(static_cast<std::uint32_t>(ParseUnsigned(number).value_or(0)));
  std::ranges::replace(*frame.mutable_file(), '\\', '/');
  return frame;
}

pb::Thread ThreadOfTraceback(std::string_view traceback) {
  pb::Thread thread;
  for (const std::string_view line : Lines(traceback)) {
    if (IsChainLink(line)) thread.clear_frames();
    if (std::optional<pb::Frame> frame = ParseFrame(line)) *thread.add_frames() = std::move(*frame);
  }
  std::reverse(thread.mutable_frames()->pointer_begin(), thread.mutable_frames()->pointer_end());
  return thread;
}

std::string MessageOfTraceback(std::string_view traceback) {
  const std::vector<std::string_view> lines = Lines(traceback);
  std::string message = MarkedMessage(lines);
  if (message.empty()) message = PlainMessage(lines);
  return message.empty() ? std::string(LastLine(traceback)) : message;
}

const pb::Frame* TestFrame(const pb::Thread& thread) {
  const pb::Frame* top_level = nullptr;
  const pb::Frame* in_other_file = nullptr;
  for (const pb::Frame& frame : std::views::reverse(thread.frames())) {
    if (!IsTestFile(frame.file())) {
      const bool is_library = Has(frame.file(), "-packages/") || Has(frame.file(), "/_internal/");
      if (!is_library && frame.function().starts_with("test_")) in_other_file = &frame;
      continue;
    }
    if (frame.function().starts_with("test")) return &frame;
    if (frame.function() == "<module>" && top_level == nullptr) top_level = &frame;
  }
  return in_other_file != nullptr ? in_other_file : top_level;
}

void LastError::Read(std::string_view line) {
  static const RE2 kException(R"(^[\w.]*(Error|Exception)(: |$))");
  static const RE2 kLibraryError(
      R"(^(MIOpen|rocBLAS|hipBLASLt|cuBLAS|cuDNN|HIP|CUDA)\S* [Ee]rror)");
  if (Has(line, "File \"") || line.starts_with("Traceback (most")) {
    if (line.starts_with("Traceback") && has_frames_) frames_.Clear();
    frames_.Add(line);
    lines_since_frame_ = 0;
    return;
  }
  const bool in_traceback = !frames_.empty() && lines_since_frame_ < kLinesOfFrame;
  const bool is_error = (Has(line, "rror") || Has(line, "Exception")) &&
                        (Match(line, kException) || Match(line, kLibraryError));
  if (!is_error) {
    if (in_traceback) {
      frames_.Add(line);
      ++lines_since_frame_;
    }
  } else if (in_traceback || !has_frames_) {
    message_ = line;
    has_frames_ = in_traceback;
    if (!in_traceback) frames_.Clear();
    frames_.Add(line);
    details_ = std::exchange(frames_, Excerpt());
  }
}

std::optional<Words> LastError::words() const {
  if (message_.empty()) return std::nullopt;
  // People often paste an error above its frames.
  const bool frames_follow = !has_frames_ && !frames_.empty();
  return Words{message_, details_.text() + (frames_follow ? "\n" + frames_.text() : "")};
}

}  // namespace torchdog::importer
