// What a quarantine does to the tests of one run.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "common/quarantine/quarantine.h"
#include "proto/journal.pb.h"

namespace torchdog::quarantine {

pb::Cover CoverBy(const Entry& entry, pb::Cover::How how);
// What stands in the journal for a test that was not let run.
pb::Attempt SkippedAttempt(pb::Cover cover);

class Coverage {
 public:
  // Whether a test that the entry would skip runs this time.
  using Probes = std::function<bool(const Entry&, std::string_view test)>;

  Coverage() = default;
  // With no `probes`, nothing can be skipped, and such entries mute instead.
  Coverage(std::vector<Entry> entries, Labels labels, std::int64_t time, Probes probes);

  // Skipped, probed or muted, whatever the test does.
  std::optional<pb::Cover> OfTest(std::string_view test) const;
  bool Skips(std::string_view test) const;

  // These set the cover, if there is one. `incident` is what ended the attempt, or null.
  void Apply(pb::Incident& incident) const;
  void Apply(pb::Attempt& attempt, std::string_view test, const pb::Incident* incident) const;

 private:
  std::optional<pb::Cover> OfFailure(std::string_view test, std::string_view signature) const;

  Quarantine in_force_;
  Labels labels_;
  std::int64_t time_ = 0;
  Probes probes_;
};

}  // namespace torchdog::quarantine
