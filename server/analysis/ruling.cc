#include "server/analysis/ruling.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

#include "common/error.h"
#include "common/text.h"
#include "server/analysis/standings.h"

namespace torchdog {
namespace {

using Finding = pb::Finding;
using Past = std::vector<Observation>;

// After so many bad runs in a row, one more is not put down to a flake.
constexpr std::ptrdiff_t kLongestStreak = 2;

std::string Where(const Setting& setting) {
  const std::string version = setting.variant->Version();
  return fmt::format("the run {}{}", setting.point.run(),
                     version.empty() ? "" : " (" + version + ")");
}

std::optional<Ruling> OfMachine(const Failure& failure, const Separation& separation) {
  const std::string& runner = failure.setting->point.runner();
  std::string reason;
  if (failure.kind == "infra") {
    reason = failure.reason;
  } else if (failure.family == "no_gpu" || failure.family == "gpu_hardware") {
    reason = fmt::format("The error says that the GPU of {} is {}.",
                         runner.empty() ? "its runner" : runner,
                         failure.family == "no_gpu" ? "missing" : "faulty");
  } else if (!runner.empty() && separation.runner == runner && separation.inside.bad > 1) {
    reason = fmt::format("It comes with the runner {}: in {} of its {}, and {} of {} elsewhere.",
                         runner, separation.inside.bad, Plural(separation.inside.total(), "run"),
                         separation.outside.bad, separation.outside.total());
  } else {
    return std::nullopt;
  }
  return Ruling{Finding::VERDICT_INFRASTRUCTURE, reason};
}

// `past` is in order.
std::optional<Ruling> OfFlake(const Failure& failure, const Past& past, const Factors& factors) {
  // A hang that nobody has seen is news, however its retry went.
  if (failure.recovered &&
      (failure.kind == "failure" || std::ranges::any_of(past, &Observation::bad))) {
    return Ruling{Finding::VERDICT_FLAKY, "It passed when it was tried again."};
  }
  std::map<std::string, Past> lines;
  for (const Observation& seen : past) lines[seen.setting->variant->line_name].push_back(seen);
  Past& own = lines[failure.setting->variant->line_name];
  const auto earlier = std::ranges::partition_point(
      own, [&](const Observation& seen) { return IsEarlier(*seen.setting, *failure.setting); });
  const auto before = std::views::reverse(std::ranges::subrange(own.begin(), earlier));
  if (std::ranges::find(before, false, &Observation::bad) - before.begin() >= kLongestStreak) {
    return std::nullopt;
  }
  std::vector<Case> cases;
  Tally tally;
  for (const auto& [name, history] : lines) {
    if (std::ranges::none_of(history, &Observation::bad)) continue;
    cases.push_back({nullptr, TraceCourse(history, factors)});
    tally = tally + cases.back().course.all;
  }
  if (!IsFlaky(cases)) return std::nullopt;
  return Ruling{
      Finding::VERDICT_FLAKY,
      fmt::format("It comes and goes: it {} like this in {} of {}.", VerbOfKind(failure.kind),
                  tally.bad, Plural(tally.total(), "other run"))};
}

// The baseline's observation that is nearest before the failure, or else the first after it.
const Observation* Reference(const Failure& failure, const Past& past, const Baseline& baseline) {
  const Variant& variant = *failure.setting->variant;
  const bool is_named = !baseline.runs.empty();
  // A baseline may be of another torch on purpose.
  const bool any_torch = is_named && !baseline.lines.contains(variant.line_name);
  const Observation* reference = nullptr;
  for (const Observation& seen : past) {
    const Variant& theirs = *seen.setting->variant;
    if (any_torch ? theirs.platform != variant.platform : theirs.line_name != variant.line_name)
      continue;
    if (is_named && !baseline.runs.contains(seen.setting->run)) continue;
    if (IsEarlier(*seen.setting, *failure.setting) || (is_named && reference == nullptr)) {
      reference = &seen;
    }
  }
  return reference;
}

// Nothing if its findings tell all that went wrong in it.
std::optional<std::string> WhyIncomplete(const pb::Cell& cell, bool has_findings) {
  if (!cell.has_status()) return "it has not finished";
  const auto not_run = cell.counts().find("not_run");
  const bool is_whole = not_run == cell.counts().end() && cell.status() != kExitUsage &&
                        cell.status() != kExitIncomplete;
  if (cell.status() == kExitGreen || (is_whole && has_findings)) return std::nullopt;
  if (not_run != cell.counts().end()) return Plural(not_run->second, "test") + " did not run";
  return cell.has_reason() ? cell.reason() : "it failed, and no test or incident says why";
}

}  // namespace

Verdict Gate(std::span<const Finding> findings, std::size_t unjudged,
             std::span<const pb::Cell> stable) {
  const auto news =
      static_cast<std::size_t>(std::ranges::count_if(findings, [](const Finding& finding) {
        return finding.verdict() == Finding::VERDICT_NEW && !finding.has_unstable();
      }));
  if (news > 0) return {kExitRed, Plural(news, "new failure")};
  if (unjudged > 0) return {kExitIncomplete, "there are too many failures to judge them all"};
  for (const pb::Cell& cell : stable) {
    const auto why =
        WhyIncomplete(cell, std::ranges::count(findings, cell.id(), &Finding::cell) > 0);
    if (!why) continue;
    const Labels labels = ToLabels(cell.labels().empty() ? cell.wanted() : cell.labels());
    return {kExitIncomplete, labels.empty() ? *why : FormatLabels(labels) + ": " + *why};
  }
  return {kExitGreen, "nothing is new in a stable variant"};
}

Ruling Rule(const Failure& failure, const Subject& subject, const Separation& separation,
            const Baseline& baseline, const Factors& factors) {
  if (auto ruling = OfMachine(failure, separation)) return *ruling;
  if (!failure.quarantine.empty()) {
    return {Finding::VERDICT_QUARANTINED, "It is quarantined: " + failure.quarantine};
  }
  Past past = subject.observations;
  // A pull request that fails between two good nightlies is no flake.
  std::erase_if(past, [&](const Observation& seen) {
    const std::int64_t run = seen.setting->run;
    return run == failure.setting->run ||
           (!baseline.runs.empty() && !baseline.kin.contains(run) && !seen.recovered);
  });
  std::ranges::sort(past, IsEarlier, [](const Observation& o) -> auto& { return *o.setting; });
  if (auto ruling = OfFlake(failure, past, factors)) return *ruling;

  const Observation* reference = Reference(failure, past, baseline);
  if (reference == nullptr) {
    return {Finding::VERDICT_NEW,
            fmt::format("{} run of this variant has it, or shows a pass.",
                        baseline.runs.empty() ? "No earlier" : "No baseline")};
  }
  if (!reference->bad)
    return {Finding::VERDICT_NEW, "It passed in " + Where(*reference->setting) + "."};
  return {Finding::VERDICT_KNOWN,
          fmt::format("It also {} like this in {}.", VerbOfKind(failure.kind),
                      Where(*reference->setting))};
}

}  // namespace torchdog
