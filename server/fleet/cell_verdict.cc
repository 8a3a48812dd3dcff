#include "server/fleet/cell_verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "common/text.h"

namespace torchdog {

Verdict JudgePool(const PoolFacts& facts) {
  if (!facts.cut_short.empty() && (facts.not_run > 0 || !facts.has_tests)) {
    return {kExitIncomplete, facts.cut_short};
  }
  // Tests skip themselves when their GPU has gone, and so look green.
  if (!facts.lost_gpu.empty()) return {kExitIncomplete, facts.lost_gpu};
  if (facts.failures > 0 || facts.red_incidents > 0) return {kExitRed, facts.stopped};
  if (facts.not_run > 0) {
    return {kExitIncomplete,
            facts.stopped.empty() ? Plural(facts.not_run, "test") + " did not run" : facts.stopped};
  }
  if (!facts.has_tests) {
    return {kExitIncomplete, "no tests were collected; check the paths, -k and -m"};
  }
  return {kExitGreen, facts.stopped};
}

std::optional<Verdict> JudgeLoners(std::span<const Session> sessions) {
  std::map<std::uint32_t, std::set<std::uint32_t>> completed;  // Shards, by how many there are.
  for (const Session& session : sessions) {
    if (session.part != Session::Part::kAlone || !session.started.command().empty()) continue;
    std::set<std::uint32_t>& shards = completed[session.started.shard_count()];
    if (session.status.value_or(kExitIncomplete) <= kExitRed)
      shards.insert(session.started.shard());
  }

  std::optional<Verdict> worst;
  for (const Session& session : sessions) {
    if (session.part != Session::Part::kAlone) continue;
    const int status = session.status.value_or(kExitIncomplete);
    // A job that was run again makes up for one that was cut off. Two commands may be unrelated.
    const bool made_up_for =
        status > kExitRed && session.started.command().empty() &&
        completed[session.started.shard_count()].contains(session.started.shard());
    if (!made_up_for && (!worst || status > worst->status)) worst = {status, session.reason};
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
