// Splits a suite between machines that never talk to each other. Each test's shard depends only on
// its id, the list of files and the shared timings, so the shards are disjoint and complete.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>

#include "common/duration.h"

namespace torchdog {

struct Shard {
  std::uint32_t index = 1;  // From 1.
  std::uint32_t count = 1;
};

// Durations by test id. Sorted, so that a file's tests and a class's tests are neighbours.
using Timings = std::map<std::string, Seconds, std::less<>>;

// Reads a run's results.json, or a JSON object of seconds by test id. Throws UsageError.
Timings ParseTimings(std::string_view json);

class ShardPlan {
 public:
  ShardPlan() = default;
  ShardPlan(Shard shard, const Timings& timings, std::span<const std::string> files);

  // False when all of the file's tests are certainly elsewhere, so it need not be imported.
  bool NeedsFile(std::string_view file) const;
  bool Owns(std::string_view id) const;

 private:
  Shard shard_;
  std::unordered_map<std::uint64_t, std::uint32_t> shard_of_test_;  // By hash of the id.
  // The shards that have a piece of each timed file.
  std::map<std::string, std::set<std::uint32_t>, std::less<>> shards_of_file_;
};

}  // namespace torchdog
