// Whether a cell is green. This does no I/O.
#pragma once

#include <span>
#include <string>

#include "common/verdict.h"
#include "server/fleet/session.h"

namespace torchdog {

struct PoolFacts {
  std::size_t failures = 0;
  std::size_t red_incidents = 0;
  std::size_t not_run = 0;
  bool has_tests = false;
  std::string lost_gpu;   // The account of a GPU that was found broken after its tests had run.
  std::string stopped;    // By a member.
  std::string cut_short;  // By the server, or for want of members.
};

// By the outcomes alone, so that a lost runner whose work was done by others costs nothing.
Verdict JudgePool(const PoolFacts& facts);

// By the sessions that ran by themselves. Nothing if there are none.
std::optional<Verdict> JudgeLoners(std::span<const Session> sessions);

}  // namespace torchdog
