#include "agent/import/lines.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "agent/import/match.h"
#include "common/text.h"

namespace torchdog::importer {
namespace {

constexpr std::size_t kKeptLineEnd = 4096;
constexpr const char* kNoBreakSpace = "\xC2\xA0";

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// In `shape`, '0' stands for a digit and '?' for anything. Every line of a log comes through here,
// and a regular expression with groups would take most of the time.
bool HasShape(std::string_view text, std::string_view shape) {
  return text.size() >= shape.size() &&
         std::equal(shape.begin(), shape.end(), text.begin(), [](char wanted, char c) {
           return wanted == '0' ? IsDigit(c) : wanted == '?' || wanted == c;
         });
}

int NumberAt(std::string_view text, std::size_t at, std::size_t digits = 2) {
  int number = 0;
  for (const char c : text.substr(at, digits)) number = (number * 10) + (c - '0');
  return number;
}

// `clock` is "05:36:55".
std::optional<UnixTime> TimeOf(int year, int month, int day, std::string_view clock) {
  const auto date = std::chrono::year(year) / month / day;
  if (!date.ok() || year < 1971) return std::nullopt;
  const std::chrono::seconds midnight = std::chrono::sys_days(date).time_since_epoch();
  return static_cast<UnixTime>(midnight.count()) + (NumberAt(clock, 0) * 3600) +
         (NumberAt(clock, 3) * 60) + NumberAt(clock, 6);
}

std::optional<UnixTime> TakeIsoTime(std::string_view& text) {
  constexpr std::string_view kShape = "0000-00-00?00:00:00";
  if (!HasShape(text, kShape)) return std::nullopt;
  auto time = TimeOf(NumberAt(text, 0, 4), NumberAt(text, 5), NumberAt(text, 8), text.substr(11));
  if (!time) return time;
  text.remove_prefix(kShape.size());
  if (HasShape(text, ".0") || HasShape(text, ",0")) {
    text.remove_prefix(1);
    for (double unit = 0.1; HasShape(text, "0"); unit /= 10, text.remove_prefix(1)) {
      *time += unit * NumberAt(text, 0, 1);
    }
  }
  if (text.starts_with('Z') || text.starts_with('z')) {
    text.remove_prefix(1);
  } else if (HasShape(text, "+00:00") || HasShape(text, "-00:00")) {
    *time -= (text[0] == '+' ? 60 : -60) * ((NumberAt(text, 1) * 60) + NumberAt(text, 4));
    text.remove_prefix(6);
  }
  return time;
}

std::optional<UnixTime> TakeHttpTime(std::string_view& text) {
  constexpr std::string_view kShape = "???, 00 ??? 0000 00:00:00 ??T";
  constexpr std::string_view kMonths = "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC";
  if (!HasShape(text, kShape)) return std::nullopt;
  const std::size_t month = kMonths.find(Uppercase(std::string(text.substr(8, 3))));
  if (month == std::string_view::npos) return std::nullopt;
  const auto time = TimeOf(NumberAt(text, 12, 4), static_cast<int>(month / 3) + 1,
                           NumberAt(text, 5), text.substr(17));
  if (time) text.remove_prefix(kShape.size());
  return time;
}

// `gh run view --log` puts the job and the step before the time, and Jenkins puts it in brackets.
UnixTime TakeStamp(std::string_view& text) {
  std::string_view rest = text;
  if (const std::size_t tab = rest.substr(0, 256).find('\t'); tab != std::string_view::npos) {
    const std::size_t second = rest.find('\t', tab + 1);
    if (second != std::string_view::npos && HasShape(rest.substr(second + 1), "0000-00-00T")) {
      rest.remove_prefix(second + 1);
    }
  }
  const bool bracketed = rest.starts_with('[');
  if (bracketed) rest.remove_prefix(1);
  const std::size_t before = rest.size();
  const std::optional<UnixTime> time = TakeTime(rest);
  // A program's own log lines have local times, without a zone.
  const std::string_view stamp = text.substr(text.size() - before, before - rest.size());
  if (!time || (IsDigit(stamp.back()) && stamp[10] != 'T')) return 0;
  if (bracketed && rest.starts_with(']')) rest.remove_prefix(1);
  if (!rest.empty() && rest[0] != ' ' && rest[0] != '\t') return 0;
  text = rest.substr(rest.empty() ? 0 : 1);
  return *time;
}

// torch.distributed puts "[rank1]: " before each line of a traceback.
void TakeRank(std::string_view& text) {
  static const RE2 kRank(R"(^(\[rank\d+\]: ?))");
  std::string rank;
  if (text.starts_with("[rank") && Match(text, kRank, &rank)) text.remove_prefix(rank.size());
}

bool NeedsCleaning(std::string_view text) {
  return Has(text, "\x1b") || Has(text, std::string_view("\0", 1)) || Has(text, "\xEF\xBB\xBF") ||
         Has(text, kNoBreakSpace);
}

}  // namespace

std::optional<UnixTime> TakeTime(std::string_view& text) {
  const std::optional<UnixTime> time = TakeIsoTime(text);
  return time ? time : TakeHttpTime(text);
}

std::string WithoutEscapes(std::string_view text) {
  static const RE2 kEscape(
      R"(\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\)|\([0-B])?|\x00|\xEF\xBB\xBF)",
      RE2::Latin1);
  std::string clean(text);
  if (!NeedsCleaning(text)) return clean;
  RE2::GlobalReplace(&clean, kEscape, "");
  return WithPlainSpaces(clean);
}

void LineSplitter::Add(std::string_view piece) {
  // The line between the two halves of a CRLF is blank, and so is dropped.
  std::size_t newline = piece.find('\n');
  while (true) {
    const std::size_t end = std::min(newline, piece.substr(0, newline).find('\r'));
    if (end == std::string_view::npos) break;
    if (unfinished_.empty()) {
      Emit(piece.substr(0, end));
    } else {
      Keep(piece.substr(0, end));
      Finish();
    }
    piece.remove_prefix(end + 1);
    if (newline == end) {
      newline = piece.find('\n');
    } else if (newline != std::string_view::npos) {
      newline -= end + 1;
    }
  }
  Keep(piece);
}

void LineSplitter::Finish() {
  Emit(unfinished_);
  unfinished_.clear();
}

void LineSplitter::Keep(std::string_view part) {
  unfinished_ += part;
  if (unfinished_.size() > kLongestLine) {
    unfinished_.erase(kLongestLine - kKeptLineEnd, unfinished_.size() - kLongestLine);
  }
}

void LineSplitter::Emit(std::string_view raw) {
  // PyTorch's log classifier keeps its logs with one line marked, and the match in it.
  constexpr std::string_view kClassified = "#=MATCH=# ";
  static const RE2 kMarks("\u2039|\u203a");
  std::string clean;
  if (NeedsCleaning(raw) || raw.starts_with(kClassified)) {
    clean = WithoutEscapes(raw);
    if (clean.starts_with(kClassified)) {
      RE2::GlobalReplace(&clean.erase(0, kClassified.size()), kMarks, "");
    }
    raw = clean;
  }
  const UnixTime time = TakeStamp(raw);
  TakeRank(raw);
  raw = raw.substr(0, raw.find_last_not_of(" \t") + 1);
  if (raw.empty()) return;
  // The download and the web page mark an error differently.
  std::string_view hashed = raw;
  for (const std::string_view mark : {"##[error]", "Error: "}) {
    if (hashed.starts_with(mark)) hashed.remove_prefix(mark.size());
  }
  hash_ = StableHash(hashed, CombineHash(hash_, static_cast<std::uint64_t>(time)));
  visit_({raw, time});
}

}  // namespace torchdog::importer
