// What runs say about entries: whether they match anything, and whether they are still needed.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/quarantine/quarantine.h"
#include "proto/journal.pb.h"
#include "proto/quarantine_evidence.pb.h"

namespace torchdog::quarantine {

using Evidence = pb::QuarantineEvidence;

// Adds one run to the evidence of the entries in whose scope it is.
class Gatherer {
 public:
  struct Run {
    std::uint64_t id = 0;
    Labels labels;
    std::int64_t time = 0;
  };
  // Those of a test's failed attempts and incidents. It is called only when they matter.
  using Signatures = std::function<std::vector<std::string>()>;

  // `evidence` is in step with the entries. Both must outlive this.
  Gatherer(const Quarantine& quarantine, std::span<Evidence> evidence, Run run);

  // The outcome of a test that a quarantine skipped is to be given as not run.
  void Add(std::string_view test, pb::Outcome outcome, const Signatures& signatures);
  // With the signatures of the incidents that happened outside any test.
  void Finish(const std::vector<std::string>& signatures);

 private:
  void AddToSigned(std::size_t entry, std::string_view test, pb::Outcome outcome,
                   const Signatures& signatures);
  void Count(std::size_t entry, std::string_view test, pb::Outcome outcome);
  void NoteMatch(std::size_t entry, const std::string& subject);

  const Quarantine& quarantine_;
  std::span<Evidence> evidence_;
  Run run_;
  std::map<std::size_t, Evidence::Line*> lines_;  // The run's, for each entry in scope.
  std::vector<std::size_t> for_any_test_;
  bool has_tests_ = false;
};

// All of a status that does not depend on the time.
pb::QuarantineStatus Summarize(const Entry& entry, const Evidence& evidence);
// Adds the state and the advice.
void Advise(pb::QuarantineStatus& status, std::int64_t now);
// It has expired, is ready for release, or names something that no run has.
bool IsStale(const pb::QuarantineStatus& status);

}  // namespace torchdog::quarantine
