#include "agent/import/stack_dump.h"

#include <algorithm>
#include <map>

#include "agent/import/match.h"
#include "agent/import/traceback.h"
#include "common/text.h"

namespace torchdog::importer {
namespace {

constexpr int kMostThreads = 128;
constexpr int kMostFrames = 256;
constexpr std::size_t kLongestDumpLine = 2000;

std::string SignalOfFatalError(const std::string& words) {
  static const std::map<std::string, std::string> kSignals = {
      {"Segmentation fault", "SIGSEGV"},
      {"Bus error", "SIGBUS"},
      {"Illegal instruction", "SIGILL"},
      {"Floating point exception", "SIGFPE"},
      {"Floating-point exception", "SIGFPE"}};
  const auto found = kSignals.find(words);
  // Every other fatal error is Python's own, and it aborts.
  return found == kSignals.end() ? "SIGABRT" : found->second;
}

}  // namespace

void StackDump::Read(std::string_view line) {
  line = line.substr(line.size() - std::min(line.size(), kLongestDumpLine));
  if (!ReadCause(line) && cause_ != Cause::kNone && !ended_) ReadStack(line);
}

bool StackDump::ReadCause(std::string_view line) {
  static const RE2 kAny(
      R"(Fatal Python error: |Windows fatal exception: |\+ Timeout \+|Timeout \(\d|by GPU node|)"
      R"(aborting with error)",
      RE2::Latin1);
  static const RE2 kFatal(R"(Fatal Python error: (.*))");
  static const RE2 kWindows(R"(Windows fatal exception: (code 0x[0-9a-fA-F]+|[a-z ]*[a-z]))");
  static const RE2 kBanner(R"(\+ Timeout \++$)");
  static const RE2 kTimer(R"(Timeout \(\d+:\d\d:[\d.]+\)!$)");
  static const RE2 kGpu(
      R"(((?:Memory access fault|HW Exception) by GPU node.*|aborting with error ?: HSA_STATUS.*))");
  if (!Match(line, kAny)) return false;
  std::string words;
  if (Match(line, kFatal, &words)) {
    Begin(Cause::kFatal, SignalOfFatalError(words));
  } else if (Match(line, kWindows, &words)) {
    Begin(Cause::kFatal, words);
  } else if (Match(line, kTimer)) {
    Begin(Cause::kSlow, "");
  } else if (Match(line, kBanner)) {
    // The same banner opens and closes pytest-timeout's stacks.
    if (outermost_first_ && !ended_) {
      ended_ = true;
    } else {
      Begin(Cause::kTimeout, "");
    }
  } else if (Match(line, kGpu, &words)) {
    gpu_fault_ = words;
  }
  return true;
}

void StackDump::Begin(Cause cause, std::string how) {
  // Ranks that die together print a dump each, and the first is nearest to the cause.
  if (cause_ == Cause::kFatal && !process_.threads().empty()) {
    ended_ = true;
    return;
  }
  cause_ = cause;
  how_ = std::move(how);
  process_.Clear();
  current_ = 0;
  outermost_first_ = cause == Cause::kTimeout;
  closed_ = ended_ = false;
}

void StackDump::ReadStack(std::string_view line) {
  static const RE2 kThread(
      R"(^\s*(?:(Current t|T)hread 0x[0-9a-fA-F]+ (?:\[(.*)\] )?|Stack )\(most recent call first\))");
  static const RE2 kStackOf(R"(~ Stack of (.*) \(\d+\) ~)");
  std::string current;
  std::string name;
  if (Match(line, kThread, &current, &name) || Match(line, kStackOf, &name)) {
    closed_ = process_.threads_size() == kMostThreads;
    if (closed_) return;
    pb::Thread& thread = *process_.add_threads();
    thread.set_tid(static_cast<std::uint32_t>(process_.threads_size()));
    thread.set_name(name);
    if (current == "Current t") current_ = thread.tid();
    return;
  }
  if (closed_ || process_.threads().empty()) return;
  std::optional<pb::Frame> frame = Has(line, "File \"") ? ParseFrame(line) : std::nullopt;
  if (!frame) {
    closed_ = line.starts_with("Traceback (most");
    return;
  }
  auto& frames = *process_.mutable_threads()->rbegin()->mutable_frames();
  if (frames.size() == kMostFrames) {
    if (!outermost_first_) return;
    frames.RemoveLast();
  }
  frames.Add(std::move(*frame));
  if (outermost_first_) {
    std::rotate(frames.pointer_begin(), frames.pointer_end() - 1, frames.pointer_end());
  }
}

const pb::Thread* StackDump::Main() const {
  const auto& threads = process_.threads();
  const auto tests = std::ranges::find_if(
      threads, [](const pb::Thread& thread) { return TestFrame(thread) != nullptr; });
  if (tests != threads.end()) return &*tests;
  const auto main = std::ranges::find(threads, "MainThread", &pb::Thread::name);
  if (main != threads.end()) return &*main;
  // faulthandler lists the oldest thread last.
  return threads.empty() ? nullptr : &*threads.rbegin();
}

const pb::Thread* StackDump::Blamed() const {
  const bool known = current_ != 0 && cause_ == Cause::kFatal;
  return known ? &process_.threads(static_cast<int>(current_) - 1) : Main();
}

pb::Snapshot StackDump::Snapshot() const {
  pb::Snapshot snapshot;
  if (process_.threads().empty()) {
    snapshot.add_gaps("the log has no stacks");
    return snapshot;
  }
  pb::Process& process = *snapshot.add_processes() = process_;
  process.add_gaps("a log has only Python's frames");
  if (cause_ == Cause::kFatal) {
    process.mutable_fault()->set_signal(how_);
    process.mutable_fault()->set_tid(current_);
  }
  return snapshot;
}

}  // namespace torchdog::importer
