#include "agent/report/progress_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/report/summary.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr std::size_t kBarWidth = 20;
constexpr std::size_t kMostRunningShown = 8;

struct Tally {
  explicit Tally(const RunStatus& status) : finished(status.counts) {
    const auto waiting = finished.extract(pb::OUTCOME_NOT_RUN);
    for (const auto& [outcome, count] : finished) done += count;
    total = done + (waiting ? waiting.mapped() : 0) - status.files_to_import;
  }

  std::map<pb::Outcome, std::size_t> finished;
  std::size_t done = 0;
  std::size_t total = 0;
};

std::string Describe(const RunStatus& status, const Style& style) {
  const Tally tally(status);
  std::string text =
      fmt::format("{}/{}{}  {}", tally.done, tally.total, status.files_to_import > 0 ? "+" : "",
                  FormatDuration(status.elapsed));
  if (status.remaining && *status.remaining >= Seconds(1) && tally.done > 0) {
    text += fmt::format(", about {} left", FormatDuration(*status.remaining));
  }
  return tally.done == 0 ? text : text + "  " + FormatCounts(tally.finished, style);
}

// By time, since the number of tests is not known until the last file is imported.
double Fraction(const RunStatus& status) {
  const Tally tally(status);
  if (tally.done == 0) return 0;
  if (status.files_to_import == 0) {
    return static_cast<double>(tally.done) / static_cast<double>(tally.total);
  }
  if (!status.remaining || status.elapsed <= Seconds(0)) return 0;
  return status.elapsed / (status.elapsed + *status.remaining);
}

}  // namespace

RunStatus StatusOf(const Ledger& ledger, Seconds elapsed) {
  RunStatus status{.elapsed = elapsed, .counts = ledger.Counts()};
  const auto& entries = ledger.entries();
  for (const Ledger::Entry& entry : entries) {
    const bool is_file = &entries[entry.file] == &entry;
    if (is_file && !entry.collected && !entry.elsewhere && entry.outcome == pb::OUTCOME_NOT_RUN) {
      ++status.files_to_import;
    }
  }
  return status;
}

std::vector<std::string> ProgressBar(const RunStatus& status, std::size_t width,
                                     const Style& style) {
  const auto filled = static_cast<std::size_t>(std::clamp(Fraction(status), 0.0, 1.0) * kBarWidth);
  const std::string bar = fmt::format("[{:=<{}}{:<{}}] ", "", filled, "", kBarWidth - filled);
  // Colour codes have no width, so only plain text can be cut to fit.
  const std::string plain = bar + Describe(status, {});
  std::vector<std::string> lines = {plain.size() <= width ? bar + Describe(status, style)
                                                          : Ellipsize(plain, width)};
  for (const RunStatus::Running& running : status.running) {
    if (lines.size() > kMostRunningShown) break;
    const std::string line =
        fmt::format("{:>7}  {}", FormatDuration(running.elapsed), OneLine(running.what));
    lines.push_back(style.Dim(Ellipsize(line, width)));
  }
  return lines;
}

std::string ProgressLine(const RunStatus& status, const Style& style) {
  std::string line = Describe(status, style);
  const auto longest = std::ranges::max_element(status.running, {}, &RunStatus::Running::elapsed);
  if (longest != status.running.end()) {
    line += fmt::format("; now {} ({})", OneLine(longest->what), FormatDuration(longest->elapsed));
  }
  return line;
}

}  // namespace torchdog
