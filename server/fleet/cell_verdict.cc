#include "server/fleet/cell_verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "common/text.h"

namespace torchdog {
namespace {

Verdict OwnVerdict(const Session& session) {
  return {session.status.value_or(kExitIncomplete), session.reason};
}

}  // namespace

Verdict JudgePool(const PoolFacts& facts) {
  if (!facts.cut_short.empty() && (facts.not_run > 0 || facts.has_work_left || !facts.has_tests)) {
    return {kExitIncomplete, facts.cut_short};
  }
  // Tests skip themselves when their GPU has gone, and so look green.
  if (!facts.lost_gpu.empty()) return {kExitIncomplete, facts.lost_gpu};
  if (facts.failures > facts.muted || facts.red_incidents > 0) return {kExitRed, facts.stopped};
  if (facts.not_run > 0) {
    return {kExitIncomplete,
            facts.stopped.empty() ? Plural(facts.not_run, "test") + " did not run" : facts.stopped};
  }
  if (facts.has_work_left) return {kExitIncomplete, facts.stopped};
  if (!facts.has_tests) {
    return {kExitIncomplete, "no tests were collected; check the paths, -k and -m"};
  }
  return {kExitGreen, facts.stopped.empty() ? ExplainMuted(facts.muted) : facts.stopped};
}

std::optional<Verdict> Worse(std::optional<Verdict> a, std::optional<Verdict> b) {
  return !a || (b && b->status > a->status) ? std::move(b) : std::move(a);
}

std::optional<Verdict> JudgeCommands(std::span<const Session> sessions) {
  std::optional<Verdict> worst;
  for (const Session& session : sessions) {
    if (!session.started.command().empty()) worst = Worse(worst, OwnVerdict(session));
  }
  return worst;
}

std::optional<Verdict> JudgeSuites(std::span<const Session> sessions) {
  auto suites = sessions | std::views::filter([](const Session& session) {
                  return session.part == Session::Part::kAlone && session.started.command().empty();
                });
  std::map<std::uint32_t, std::set<std::uint32_t>> completed;  // Shards, by how many there are.
  for (const Session& session : suites) {
    std::set<std::uint32_t>& shards = completed[session.started.shard_count()];
    if (OwnVerdict(session).status <= kExitRed) shards.insert(session.started.shard());
  }
  std::optional<Verdict> worst;
  for (const Session& session : suites) {
    // A job that was run again makes up for one that was cut off.
    if (OwnVerdict(session).status <= kExitRed ||
        !completed[session.started.shard_count()].contains(session.started.shard())) {
      worst = Worse(worst, OwnVerdict(session));
    }
  }
  if (!worst || worst->status > kExitRed) return worst;
  for (const auto& [count, shards] : completed) {
    for (std::uint32_t shard = 1; shard <= count; ++shard) {
      if (shards.contains(shard)) continue;
      return Verdict{kExitIncomplete, fmt::format("shard {}/{} is missing", shard, count)};
    }
  }
  return worst;
}

}  // namespace torchdog
