// Whether a cell is green. This does no I/O.
#pragma once

#include <span>
#include <string>

#include "common/verdict.h"
#include "server/fleet/session.h"

namespace torchdog {

struct PoolFacts {
  std::size_t failures = 0;
  std::size_t muted = 0;  // Those of them that a quarantine covers.
  std::size_t red_incidents = 0;
  std::size_t not_run = 0;
  bool has_tests = false;
  bool has_work_left = false;  // Perhaps only files, whose tests nobody has listed.
  std::string lost_gpu;   // The account of a GPU that was found broken after its tests had run.
  std::string stopped;    // By a member.
  std::string cut_short;  // By the server, or for want of members.
};

// By the outcomes alone, so that a lost runner whose work was done by others costs nothing.
Verdict JudgePool(const PoolFacts& facts);

// By the sessions that ran by themselves, under `run` or under `exec`. Nothing if there are none.
std::optional<Verdict> JudgeSuites(std::span<const Session> sessions);
std::optional<Verdict> JudgeCommands(std::span<const Session> sessions);

// The first of those with the highest status.
std::optional<Verdict> Worse(std::optional<Verdict> a, std::optional<Verdict> b);

}  // namespace torchdog
