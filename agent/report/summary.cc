#include "agent/report/summary.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/display/incident_text.h"
#include "common/names.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr std::size_t kMostListed = 50;

std::string Words(pb::Outcome outcome) {
  std::string words = Name(outcome);
  std::ranges::replace(words, '_', ' ');
  return words;
}

std::string Colored(pb::Outcome outcome, const std::string& text, const Style& style) {
  if (IsFailure(outcome)) return style.Red(text);
  if (outcome == pb::OUTCOME_FLAKY || outcome == pb::OUTCOME_NOT_RUN) return style.Yellow(text);
  return outcome == pb::OUTCOME_PASSED ? style.Green(text) : text;
}

std::string List(const std::vector<std::string>& items) {
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), kMostListed); ++i) text += items[i];
  if (items.size() > kMostListed) {
    text += fmt::format("... and {} more\n", items.size() - kMostListed);
  }
  return text;
}

const char* QuarantineMark(bool muted) { return muted ? " (quarantined)" : ""; }

// Only so many are listed, and those that fail the job matter most.
std::vector<const Ledger::Entry*> MutedLast(const Ledger& ledger) {
  std::vector<const Ledger::Entry*> entries = ledger.Reported();
  std::ranges::stable_partition(entries, [](const auto* entry) { return !IsMuted(*entry); });
  return entries;
}

}  // namespace

std::string FormatCounts(const std::map<pb::Outcome, std::size_t>& counts, const Style& style) {
  std::vector<std::string> parts;
  for (const auto& [outcome, count] : counts) {
    if (count == 0) continue;
    const std::string text = outcome == pb::OUTCOME_ERROR
                                 ? Plural(count, "error")
                                 : fmt::format("{} {}", count, Words(outcome));
    parts.push_back(Colored(outcome, text, style));
  }
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string OutcomeTag(pb::Outcome outcome, const Style& style) {
  return Colored(outcome, Uppercase(Words(outcome)), style);
}

std::string FormatSummary(const Ledger& ledger, const RunFolder& folder, const Style& style) {
  std::vector<std::string> tests;
  std::map<pb::Outcome, std::size_t> quarantined;
  for (const Ledger::Entry* entry : MutedLast(ledger)) {
    const pb::Outcome outcome = entry->outcome;
    if (outcome == pb::OUTCOME_FAILED || outcome == pb::OUTCOME_ERROR ||
        outcome == pb::OUTCOME_FLAKY) {
      tests.push_back(fmt::format("{} {}{}\n", OutcomeTag(outcome, style), OneLine(entry->id),
                                  QuarantineMark(IsMuted(*entry))));
    }
    if (IsQuarantined(*entry)) ++quarantined[outcome];
  }
  std::vector<std::string> incidents;
  for (const Ledger::Incident& incident : ledger.incidents()) {
    const Path text = folder.path() / RunFolder::Incident(incidents.size() + 1) / "incident.txt";
    incidents.push_back(fmt::format("{}\n  {}  {}\n", Headline(incident.summary, style),
                                    OneLine(incident.summary.signature()),
                                    style.Dim(text.string())));
  }
  Seconds duration{0};
  for (const Ledger::Run& run : ledger.runs()) duration = std::max(duration, run.duration);

  std::string text = "\n" + List(tests) + List(incidents);
  if (text.size() > 1) text += "\n";
  if (!quarantined.empty()) text += "In quarantine: " + FormatCounts(quarantined, style) + "\n";
  const std::string counts = FormatCounts(ledger.Counts(), style);
  const bool is_command = !ledger.runs().empty() && !ledger.runs()[0].started.command().empty();
  const char* instead = is_command ? "The command ended" : "No tests ran";
  if (ledger.runs().size() == 1 && ledger.runs()[0].left_work_to_others)
    instead = "No tests ran here";
  text += fmt::format("{} in {}. Reports are in {}\n", counts.empty() ? instead : counts,
                      FormatDuration(duration), folder.path().string());
  return text;
}

std::string FormatSharedSummary(const std::string& key, const pb::PoolReply& reply,
                                const Style& style) {
  std::map<pb::Outcome, std::size_t> counts;
  for (const auto& [name, count] : reply.outcome().counts()) {
    counts[FromName<pb::Outcome>(name).value_or(pb::OUTCOME_UNSPECIFIED)] += count;
  }
  std::string text = fmt::format("The whole run {}: {}\n", OneLine(key),
                                 counts.empty() ? "no tests" : FormatCounts(counts, style));
  for (const pb::PoolReply::Trouble& trouble : reply.troubles()) {
    text += fmt::format("  {} {} on {}{}\n", OutcomeTag(trouble.outcome(), style),
                        OneLine(trouble.test()), OneLine(trouble.runner()),
                        QuarantineMark(trouble.muted()));
  }
  return text;
}

}  // namespace torchdog
