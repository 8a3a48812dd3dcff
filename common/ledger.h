// The state of a run, folded from its journal's events. Long texts and snapshots stay in the
// journal: the ledger remembers only where they are, so it is small however many tests fail.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/duration.h"
#include "common/test_id.h"
#include "proto/journal.pb.h"

namespace torchdog {

// Raised only when an earlier release would misread what this one writes.
inline constexpr std::uint32_t kJournalFormat = 1;

// Where an event is in its journal.
using Position = std::uint64_t;

// Failed, error, hung, timed out or crashed.
bool IsFailure(pb::Outcome outcome);

class Ledger {
 public:
  struct Attempt {
    Position position;
    float duration_s;
    pb::Outcome outcome;
    WorkerId worker;
    std::uint16_t run;
    bool rerun;
    bool covered = false;  // By a quarantine.
  };

  // A test's outcome so far. Within a run the last attempt decides. Between merged runs the worst
  // does, because a pass on one machine is no retry of a failure on another.
  class Tally {
   public:
    // The attempts of one run must come together, and in order.
    void Add(const Attempt& attempt);
    pb::Outcome outcome() const;

   private:
    pb::Outcome earlier_runs_ = pb::OUTCOME_NOT_RUN;
    pb::Outcome in_run_ = pb::OUTCOME_NOT_RUN;
    std::uint16_t run_ = 0;
  };

  struct Entry {
    std::string id;
    EntryId file = 0;        // For a file, itself.
    bool collected = false;  // Of a file: its tests are entries, and speak for it.
    bool elsewhere = false;  // It is another member's to run, in a shared run.
    std::vector<Attempt> attempts;
    pb::Outcome outcome = pb::OUTCOME_NOT_RUN;
  };

  struct Incident {
    pb::Incident summary;
    std::optional<Position> position;  // Nothing if it was inferred from a journal cut short.
    bool has_snapshot = false;
  };

  struct Run {
    pb::RunStarted started;
    std::optional<pb::RunFinished> finished;
    Seconds duration{0};
    bool left_work_to_others = false;
    // Files that it found but never got to import. Another shard's import does not list their
    // tests.
    std::set<EntryId> files_left;
  };

  // Events must come in order. Throws UsageError for one that cannot follow those before it.
  void Apply(const pb::Event& event, Position position);
  // The journal has ended. If its last run had not, what was running is recorded as cut off.
  void Close();

  const std::vector<Run>& runs() const { return runs_; }
  const std::vector<Entry>& entries() const { return entries_; }
  const std::vector<Incident>& incidents() const { return incidents_; }

  // The number, from 1, of the incident that the last such event added or replaced.
  std::size_t last_incident() const { return last_incident_; }

  // Every test, and every file that has no tests to speak for it or had trouble importing.
  std::vector<const Entry*> Reported() const;
  // The outcomes of those entries.
  std::map<pb::Outcome, std::size_t> Counts() const;
  // The labels that all the runs agree on.
  std::map<std::string, std::string> Labels() const;

 private:
  struct WorkerState {
    pb::Phase phase = pb::PHASE_UNSPECIFIED;
    std::optional<EntryId> running;
    std::optional<EntryId> last_finished;
    std::size_t blamed_in = 0;  // The number of its last incident that was not the machine's.
  };

  void StartRun(const pb::RunStarted& started);
  void AddEntry(const std::string& id, std::optional<EntryId> file);
  void AddAttempt(const pb::Attempt& attempt, Position position);
  void AddIncident(const pb::Incident& incident, Position position);
  void Hand(const pb::Handover& handover);
  bool IsReported(const Entry& entry) const;
  EntryId Resolve(std::uint32_t number) const;

  std::vector<Run> runs_;
  std::vector<Entry> entries_;
  std::vector<Incident> incidents_;
  std::size_t last_incident_ = 0;
  std::vector<EntryId> numbers_;  // The current run's numbering of `entries_`.
  std::map<WorkerId, WorkerState> workers_;
  std::unordered_map<std::string, EntryId> earlier_runs_;
  std::unordered_map<EntryId, Tally> settled_;  // The older attempts of tests that have very many.
};

pb::Outcome FinalOutcome(std::span<const Ledger::Attempt> attempts, Ledger::Tally before = {});
// It failed, and a quarantine covers each of its failures.
bool IsMuted(const Ledger::Entry& entry);
// It is muted, or it did not fail and a quarantine covers its last attempt.
bool IsQuarantined(const Ledger::Entry& entry);
// Without its snapshot, output and readings.
pb::Incident SummaryOf(const pb::Incident& incident);

}  // namespace torchdog
