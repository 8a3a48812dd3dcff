#include "common/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/text.h"

namespace torchdog {
namespace {

// One shard is a whole result. Several are a merge, and must be all of them.
std::optional<std::string> ShardProblem(const Ledger& ledger) {
  if (ledger.runs().size() < 2) return std::nullopt;
  std::map<std::uint32_t, std::set<std::uint32_t>> present;
  for (const Ledger::Run& run : ledger.runs()) {
    present[run.started.shard_count()].insert(run.started.shard());
  }
  for (const auto& [count, shards] : present) {
    for (std::uint32_t shard = 1; shard <= count; ++shard) {
      if (!shards.contains(shard)) return fmt::format("shard {}/{} is missing", shard, count);
    }
  }
  return std::nullopt;
}

bool HasTests(const Ledger& ledger) {
  if (ledger.runs().size() == 1 && ledger.runs().front().left_work_to_others) return true;
  const auto& entries = ledger.entries();
  // An imported log may say only that a whole file passed.
  return std::ranges::any_of(entries, [&](const auto& e) {
    return &entries[e.file] != &e || e.outcome == pb::OUTCOME_PASSED;
  });
}

bool IsCommand(const Ledger::Run& run) { return !run.started.command().empty(); }

// A command knows best what its tests' outcomes mean: it may have retried them, or expect them.
Verdict JudgeCommands(const Ledger& ledger, const std::string& stopped) {
  for (const Ledger::Run& run : ledger.runs()) {
    if (const int status = run.finished.value().command_status(); status != 0) {
      return {status, fmt::format("the command ended with status {}", status)};
    }
  }
  const bool red = std::ranges::any_of(ledger.incidents(), [&](const Ledger::Incident& incident) {
    return incident.summary.kind() == pb::Incident::KIND_INFRA || IsRed(ledger, incident.summary);
  });
  if (red) return {kExitRed, stopped};
  // An entry excuses its own test, and not those that died with it.
  const bool muted = std::ranges::any_of(ledger.incidents(), [](const Ledger::Incident& incident) {
    return incident.summary.has_cover();
  });
  if (const std::size_t not_run = ledger.Counts()[pb::OUTCOME_NOT_RUN]; muted && not_run > 0) {
    return {kExitIncomplete, Plural(not_run, "test") + " did not run"};
  }
  return {kExitGreen, stopped};
}

}  // namespace

bool IsRed(const Ledger& ledger, const pb::Incident& incident) {
  if (incident.kind() == pb::Incident::KIND_INFRA || incident.has_cover()) return false;
  const bool opted_out = std::ranges::all_of(
      ledger.runs(), [](const Ledger::Run& run) { return run.started.allow_flaky_incidents(); });
  if (!opted_out) return true;
  const auto entry = std::ranges::find(ledger.entries(), incident.test(), &Ledger::Entry::id);
  return entry == ledger.entries().end() || entry->outcome != pb::OUTCOME_FLAKY;
}

std::string ExplainMuted(std::size_t tests) {
  return tests == 0 ? "" : Plural(tests, "test") + " failed in quarantine";
}

Verdict Judge(const Ledger& ledger) {
  std::string stopped;
  for (const Ledger::Run& run : ledger.runs()) {
    if (!run.finished) return {kExitIncomplete, "the journal ends before the run did"};
    const std::string& reason = run.finished->reason();
    switch (run.finished->ending()) {
      case pb::RunFinished::ENDING_COMPLETE:
        break;
      case pb::RunFinished::ENDING_STOPPED:
        stopped = reason;
        break;
      case pb::RunFinished::ENDING_BAD_USAGE:
        return {kExitUsage, reason};
      default:
        return {kExitIncomplete, reason};
    }
  }
  if (!ledger.runs().empty() && std::ranges::all_of(ledger.runs(), IsCommand)) {
    return JudgeCommands(ledger, stopped);
  }
  if (const auto problem = ShardProblem(ledger)) return {kExitIncomplete, *problem};

  bool red = false;
  for (const Ledger::Incident& incident : ledger.incidents()) {
    if (incident.summary.kind() == pb::Incident::KIND_INFRA) {
      return {kExitIncomplete, incident.summary.reason()};
    }
    red = red || IsRed(ledger, incident.summary);
  }
  if (ledger.runs().size() == 1 && ledger.runs().front().finished->has_shared()) {
    const pb::Judgement& shared = ledger.runs().front().finished->shared();
    return {shared.status(), shared.reason()};
  }
  auto counts = ledger.Counts();
  std::size_t failures = 0;
  for (const auto& [outcome, count] : counts) failures += IsFailure(outcome) ? count : 0;
  const auto muted = static_cast<std::size_t>(std::ranges::count_if(ledger.entries(), IsMuted));
  if (red || failures > muted) return {kExitRed, stopped};

  if (const std::size_t not_run = counts[pb::OUTCOME_NOT_RUN]; not_run > 0) {
    return {kExitIncomplete, stopped.empty() ? Plural(not_run, "test") + " did not run" : stopped};
  }
  for (const Ledger::Run& run : ledger.runs()) {
    if (run.files_left.empty()) continue;
    return {kExitIncomplete,
            fmt::format("shard {}/{} ended before it imported {}", run.started.shard(),
                        run.started.shard_count(), ledger.entries()[*run.files_left.begin()].id)};
  }
  if (!HasTests(ledger)) {
    return {kExitIncomplete, "no tests were collected; check the paths, -k and -m"};
  }
  return {kExitGreen, stopped.empty() ? ExplainMuted(muted) : stopped};
}

}  // namespace torchdog
