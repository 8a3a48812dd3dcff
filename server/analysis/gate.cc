#include "server/analysis/gate.h"

#include <algorithm>
#include <optional>

#include "common/labels.h"
#include "common/text.h"

namespace torchdog {
namespace {

// Nothing if its findings tell all that went wrong in it.
std::optional<std::string> WhyIncomplete(const pb::Cell& cell,
                                         std::span<const pb::Finding> findings) {
  if (!cell.has_status()) return "it has not finished";
  if (cell.status() == kExitGreen) return std::nullopt;
  if (cell.counts().contains("not_run"))
    return Plural(cell.counts().at("not_run"), "test") + " did not run";
  bool is_explained = false;
  for (const pb::Finding& finding : findings) {
    if (finding.cell() != cell.id() || finding.kind() == "infra") continue;
    // The test has not really been tried.
    if (finding.verdict() == pb::Finding::VERDICT_INFRASTRUCTURE) return finding.reason();
    is_explained = true;
  }
  if (is_explained && cell.status() != kExitUsage && cell.status() != kExitIncomplete)
    return std::nullopt;
  return cell.has_reason() ? cell.reason() : "it failed, and no test or incident says why";
}

}  // namespace

Verdict Gate(std::span<const pb::Finding> findings, bool is_whole,
             std::span<const pb::Cell> stable) {
  const auto news = std::ranges::count_if(findings, [](const pb::Finding& finding) {
    return finding.verdict() == pb::Finding::VERDICT_NEW && !finding.has_unstable();
  });
  if (news > 0) return {kExitRed, Plural(static_cast<std::size_t>(news), "new failure")};
  if (!is_whole) return {kExitIncomplete, "there are too many failures to judge them all"};
  for (const pb::Cell& cell : stable) {
    const auto why = WhyIncomplete(cell, findings);
    if (!why) continue;
    const Labels labels = ToLabels(cell.labels().empty() ? cell.wanted() : cell.labels());
    return {kExitIncomplete, labels.empty() ? *why : FormatLabels(labels) + ": " + *why};
  }
  return {kExitGreen, "nothing is new in a stable variant"};
}

}  // namespace torchdog
