#include "agent/import/endings.h"

#include <fmt/core.h>

#include <cstdint>
#include <map>

#include "agent/import/match.h"
#include "common/text.h"

namespace torchdog::importer {
namespace {

constexpr std::size_t kLongestEnding = 1000;

Ending EndingOfSignal(const std::string& signal) {
  const bool asked = signal == "SIGTERM" || signal == "SIGINT" || signal == "SIGHUP";
  return asked ? Ending{Ending::kCancelled, "cancelled"} : Ending{Ending::kKilled, signal};
}

// Python gives a signal as -N and a shell as 128 + N. Windows has codes of its own.
Ending EndingOfStatus(std::int64_t status) {
  static const std::map<std::int64_t, std::string> kSignals = {
      {1, "SIGHUP"}, {2, "SIGINT"}, {4, "SIGILL"},  {5, "SIGTRAP"},  {6, "SIGABRT"},
      {7, "SIGBUS"}, {8, "SIGFPE"}, {9, "SIGKILL"}, {11, "SIGSEGV"}, {15, "SIGTERM"}};
  constexpr std::int64_t kOfTimeoutCommand = 124;
  constexpr std::uint32_t kAccessViolation = 0xC0000005;
  constexpr std::uint32_t kControlC = 0xC000013A;
  const auto signal = kSignals.find(status < 0 ? -status : status - 128);
  if (signal != kSignals.end()) return EndingOfSignal(signal->second);
  const auto code = static_cast<std::uint32_t>(status);
  if (status == kOfTimeoutCommand) return {Ending::kCancelled, "timed out"};
  if (code == kControlC) return {Ending::kCancelled, "cancelled"};
  if (code == kAccessViolation) return {Ending::kKilled, "access violation"};
  if (code >> 28 == 0xC) return {Ending::kKilled, fmt::format("code {:#x}", code)};
  return {Ending::kExited, fmt::format("exit {}", status)};
}

std::optional<Ending> ParseJobEnding(std::string_view line) {
  // The web page has "Error: " where the download has "##[error]".
  static const RE2 kError(R"((?i)(?:##\[error\]|\bError: |^)(The |Process completed|A task)(.*))");
  static const RE2 kStatus(R"((?i)^ with exit code (-?\d{1,12}))");
  static const RE2 kCancelled(R"((?i)^(operation|run)? ?was cancell?ed)");
  static const RE2 kTimedOut(
      R"((?i)^(action .*has timed out after|job .*has exceeded the maximum execution time))");
  static const RE2 kLost(R"((?i)^(self-)?hosted runner.* lost communication)");
  static const RE2 kShutdown(R"((?i)^runner has received a shutdown signal)");
  std::string start;
  std::string rest;
  std::int64_t status = 0;
  if (!Match(line, kError, &start, &rest)) return std::nullopt;
  if (Match(rest, kStatus, &status)) return EndingOfStatus(status);
  if (Match(rest, kCancelled)) return Ending{Ending::kCancelled, "cancelled"};
  if (Match(rest, kTimedOut)) return Ending{Ending::kCancelled, "timed out"};
  if (Match(rest, kShutdown)) return Ending{Ending::kCancelled, "runner shut down"};
  if (Match(rest, kLost)) return Ending{Ending::kRunnerLost, "runner lost"};
  return std::nullopt;
}

// "run.sh: line 7:  4242 Segmentation fault      (core dumped) python -m pytest"
std::optional<Ending> ParseShellReport(std::string_view line) {
  static const std::map<std::string, std::string> kSignals = {
      {"Segmentation fault", "SIGSEGV"},
      {"Aborted", "SIGABRT"},
      {"Abort trap", "SIGABRT"},
      {"Bus error", "SIGBUS"},
      {"Illegal instruction", "SIGILL"},
      {"Floating point exception", "SIGFPE"},
      {"Killed", "SIGKILL"},
      {"Terminated", "SIGTERM"}};
  static const RE2 kJob(R"(: line \d+: +\d+ ([A-Z][a-z ]*?)(?:: \d+)?(?:$|  | ?\(core dumped\)))");
  static const RE2 kLong(R"(: line \d+: +\d+ (Floating point exception))");
  static const RE2 kAlone(R"((?:^|\.py::\S+ )([A-Z][a-z ]*?)(?:: \d+)?(?: +\(core dumped\))?$)");
  std::string words;
  if (!Match(line, kLong, &words) && !Match(line, kJob, &words) && !Match(line, kAlone, &words)) {
    return std::nullopt;
  }
  const auto signal = kSignals.find(words);
  if (signal == kSignals.end()) return std::nullopt;
  // Scripts end their own background jobs.
  const bool sent = signal->second == "SIGTERM" || signal->second == "SIGKILL";
  if (sent && Has(line, ": line ") && !Has(line, "py")) return std::nullopt;
  Ending ending = EndingOfSignal(signal->second);
  ending.of_any_child = true;
  return ending;
}

std::optional<Ending> ParseProcessEnding(std::string_view line) {
  static const RE2 kStatus(R"(Got exit code (-?\d{1,12})(?: \((SIG\w+)\))?(?:,.*)?$)");
  static const RE2 kLimit(R"(Command took >\w+, returning 124)");
  std::int64_t status = 0;
  std::string signal;
  if (Match(line, kLimit)) return Ending{Ending::kOverLimit};
  if (!Match(line, kStatus, &status, &signal)) return ParseShellReport(line);
  const Ending ending = signal.empty() ? EndingOfStatus(status) : EndingOfSignal(signal);
  return ending.how == "timed out" ? Ending{Ending::kOverLimit} : ending;
}

}  // namespace

std::optional<Ending> ParseEnding(std::string_view line) {
  static const RE2 kAny(
      R"((?i)exit code|was cancel|timed out after|maximum execution|lost communic|shutdown sig|)"
      R"(Command took|Segmentation f|Abort|Bus error|Illegal instr|Floating point ex|Killed|)"
      R"(Terminated)",
      RE2::Latin1);
  if (line.starts_with("##[group]Run ") || line.starts_with("Post job cleanup")) {
    return Ending{.kind = Ending::kNextStep, .of_step = true};
  }
  if (line.size() > kLongestEnding || !Match(line, kAny)) return std::nullopt;
  std::optional<Ending> ending = ParseJobEnding(line);
  if (ending) {
    ending->of_step = true;
  } else {
    ending = ParseProcessEnding(line);
  }
  if (ending) ending->line = Trim(line);
  return ending;
}

}  // namespace torchdog::importer
