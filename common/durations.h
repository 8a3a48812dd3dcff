// How long the tests of one file have taken. Tests go by the StableHash of their ids.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>

#include "common/duration.h"
#include "proto/history.pb.h"
#include "proto/journal.pb.h"

namespace torchdog {

// Since 1970.
std::uint32_t Today();

class Durations {
 public:
  Durations() = default;
  // Passes that are too old to go by are forgotten.
  Durations(const pb::FileHistory& stored, std::uint32_t today);

  void Add(std::uint64_t test, pb::Outcome outcome, float duration_s, std::uint32_t today);

  Seconds Total() const;
  std::optional<Seconds> Latest(std::uint64_t test) const;
  std::optional<Seconds> LongestPass(std::uint64_t test) const;
  pb::FileHistory Stored() const;

 private:
  struct Test {
    float duration_s = 0;
    float longest_pass_s = -1;
    std::uint32_t longest_pass_day = 0;
  };

  boost::unordered_flat_map<std::uint64_t, Test> tests_;
};

}  // namespace torchdog
