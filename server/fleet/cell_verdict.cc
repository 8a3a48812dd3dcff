#include "server/fleet/cell_verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <vector>

#include "common/text.h"

namespace torchdog {
namespace {

int OwnStatus(const Session& session) { return session.status.value_or(kExitIncomplete); }

Verdict OwnVerdict(const Session& session) { return {OwnStatus(session), session.reason}; }

bool HasSameSplit(const Session& a, const Session& b) {
  return a.started.shard_count() == b.started.shard_count();
}

std::optional<Verdict> FindMissingShard(std::vector<const Session*> completed) {
  std::erase_if(completed, [](const Session* one) { return one->started.shard_count() <= 1; });
  while (!completed.empty()) {
    const Session& first = *completed.front();
    std::set<std::uint32_t> shards;
    std::erase_if(completed, [&](const Session* other) {
      const bool belongs = other == &first || (HasSameSplit(first, *other) &&
                                               IsSameSuite(first.workload, other->workload));
      if (belongs) shards.insert(other->started.shard());
      return belongs;
    });
    const std::uint32_t count = first.started.shard_count();
    for (std::uint32_t shard = 1; shard <= count; ++shard) {
      if (shards.contains(shard)) continue;
      return Verdict{kExitIncomplete, fmt::format("shard {}/{} is missing", shard, count)};
    }
  }
  return std::nullopt;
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
  std::vector<const Session*> completed;
  for (const Session& session : suites) {
    if (OwnStatus(session) <= kExitRed) completed.push_back(&session);
  }
  std::optional<Verdict> worst;
  for (const Session& session : suites) {
    if (worst && worst->status >= OwnStatus(session)) continue;
    // A job that was run again makes up for one that was cut off.
    const auto is_rerun = [&](const Session* other) {
      return HasSameSplit(session, *other) && IsSameShard(session.workload, other->workload);
    };
    if (OwnStatus(session) <= kExitRed || std::ranges::none_of(completed, is_rerun)) {
      worst = OwnVerdict(session);
    }
  }
  if (!worst || worst->status > kExitRed) return worst;
  return Worse(worst, FindMissingShard(std::move(completed)));
}

}  // namespace torchdog
