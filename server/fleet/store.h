#pragma once

#include <atomic>
#include <cstdint>

#include "server/store/names.h"

namespace torchdog {

// Since the server started. Any thread may read them.
struct Tallies {
  std::atomic<std::uint64_t> attempts;
  std::atomic<std::uint64_t> incidents;
  std::atomic<std::uint64_t> losses;
  std::atomic<std::uint64_t> open_cells;
  std::atomic<std::uint64_t> live_sessions;
  std::atomic<std::uint64_t> runners;
};

// What everything on the writer's thread writes to.
struct Store {
  Database& db;
  Tallies& tallies;
  Names names{db};
};

}  // namespace torchdog
