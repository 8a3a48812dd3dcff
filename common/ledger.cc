#include "common/ledger.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "common/error.h"

namespace torchdog {
namespace {

// A test may be tried a million times, so a retry must not go through all that came before.
constexpr std::size_t kMostUnsettled = 256;

// The attempts that may yet be replaced.
std::span<Ledger::Attempt> Unsettled(Ledger::Entry& entry) {
  return std::span(entry.attempts).last(std::min(entry.attempts.size(), kMostUnsettled));
}

int Severity(pb::Outcome outcome) {
  if (IsFailure(outcome)) return 4;
  if (outcome == pb::OUTCOME_FLAKY) return 3;
  if (outcome == pb::OUTCOME_SKIPPED) return 1;
  return outcome == pb::OUTCOME_NOT_RUN ? 0 : 2;
}

// What a test's outcome within one run becomes.
pb::Outcome AfterAttempt(pb::Outcome so_far, const Ledger::Attempt& attempt) {
  const pb::Outcome outcome = attempt.rerun ? pb::OUTCOME_NOT_RUN : attempt.outcome;
  if (IsFailure(outcome) || so_far == pb::OUTCOME_NOT_RUN) return outcome;
  // A retry that was skipped, or never ran, does not clear a failure.
  if (outcome == pb::OUTCOME_NOT_RUN || outcome == pb::OUTCOME_SKIPPED) return so_far;
  return Severity(so_far) >= Severity(pb::OUTCOME_FLAKY) ? pb::OUTCOME_FLAKY : outcome;
}

}  // namespace

void Ledger::Tally::Add(const Attempt& attempt) {
  if (std::exchange(run_, attempt.run) != attempt.run) {
    earlier_runs_ = outcome();
    in_run_ = pb::OUTCOME_NOT_RUN;
  }
  in_run_ = AfterAttempt(in_run_, attempt);
}

pb::Outcome Ledger::Tally::outcome() const {
  return Severity(in_run_) >= Severity(earlier_runs_) ? in_run_ : earlier_runs_;
}

pb::Outcome FinalOutcome(std::span<const Ledger::Attempt> attempts, Ledger::Tally before) {
  for (const Ledger::Attempt& attempt : attempts) before.Add(attempt);
  return before.outcome();
}

bool IsMuted(const Ledger::Entry& entry) {
  return IsFailure(entry.outcome) && std::ranges::all_of(entry.attempts, [](const auto& attempt) {
           return attempt.covered || attempt.rerun || !IsFailure(attempt.outcome);
         });
}

bool IsQuarantined(const Ledger::Entry& entry) {
  if (IsFailure(entry.outcome)) return IsMuted(entry);
  return !entry.attempts.empty() && entry.attempts.back().covered;
}

pb::Incident SummaryOf(const pb::Incident& incident) {
  pb::Incident cleared = incident;
  cleared.clear_snapshot();
  cleared.clear_output();
  cleared.clear_readings();
  pb::Incident summary;  // A cleared string keeps its memory.
  summary.MergeFrom(cleared);
  return summary;
}

bool IsFailure(pb::Outcome outcome) {
  return outcome == pb::OUTCOME_FAILED || outcome == pb::OUTCOME_ERROR ||
         outcome == pb::OUTCOME_HUNG || outcome == pb::OUTCOME_TIMED_OUT ||
         outcome == pb::OUTCOME_CRASHED;
}

void Ledger::Apply(const pb::Event& event, Position position) {
  if (event.has_run_started()) StartRun(event.run_started());
  if (runs_.empty()) throw UsageError("it does not begin with the start of a run");
  Run& run = runs_.back();
  run.duration = std::chrono::milliseconds(event.time_ms());

  if (event.has_files_found()) {
    for (const std::string& file : event.files_found().files()) {
      AddEntry(file, std::nullopt);
      run.files_left.insert(numbers_.back());
    }
    run.left_work_to_others |= event.files_found().left_to_other_shards() > 0;
    if (event.files_found().has_sharing()) {
      run.started.set_shard(1);
      run.started.set_shard_count(1);
    }
  } else if (event.has_handover()) {
    Hand(event.handover());
  } else if (event.has_file_collected()) {
    const EntryId file = Resolve(event.file_collected().file());
    entries_[file].collected = true;
    run.files_left.erase(file);
    for (const std::string& test : event.file_collected().tests()) AddEntry(test, file);
    run.left_work_to_others |= event.file_collected().left_to_other_shards() > 0;
    workers_[event.file_collected().worker()].running.reset();
  } else if (event.has_phase_started()) {
    const pb::PhaseStarted& started = event.phase_started();
    WorkerState& worker = workers_[started.worker()];
    worker.phase = started.phase();
    worker.running = started.has_entry() ? std::optional(Resolve(started.entry())) : std::nullopt;
  } else if (event.has_attempt()) {
    AddAttempt(event.attempt(), position);
  } else if (event.has_incident()) {
    AddIncident(event.incident(), position);
  } else if (event.has_run_finished()) {
    run.finished = event.run_finished();
    workers_.clear();
  }
}

void Ledger::Close() {
  for (const auto& [id, worker] : std::exchange(workers_, {})) {
    if (!worker.running) continue;
    pb::Incident& incident = incidents_.emplace_back().summary;
    incident.set_kind(pb::Incident::KIND_INFRA);
    incident.set_phase(worker.phase);
    incident.set_worker(id);
    incident.set_test(entries_[*worker.running].id);
    if (worker.last_finished) incident.set_after_test(entries_[*worker.last_finished].id);
    incident.set_signature("v1 infra: journal ends");
    incident.set_reason("The journal ends while this was running: torchdog was killed.");
  }
}

std::vector<const Ledger::Entry*> Ledger::Reported() const {
  std::vector<const Entry*> reported;
  for (const Entry& entry : entries_) {
    if (IsReported(entry)) reported.push_back(&entry);
  }
  std::ranges::stable_sort(reported, {}, &Entry::file);
  return reported;
}

std::map<pb::Outcome, std::size_t> Ledger::Counts() const {
  std::map<pb::Outcome, std::size_t> counts;
  for (const Entry& entry : entries_) {
    if (IsReported(entry)) ++counts[entry.outcome];
  }
  return counts;
}

std::map<std::string, std::string> Ledger::Labels() const {
  if (runs_.empty()) return {};
  const auto& first = runs_.front().started.labels();
  std::map<std::string, std::string> labels(first.begin(), first.end());
  std::erase_if(labels, [&](const auto& label) {
    return std::ranges::any_of(runs_, [&](const Run& run) {
      const auto& theirs = run.started.labels();
      return !theirs.contains(label.first) || theirs.at(label.first) != label.second;
    });
  });
  return labels;
}

void Ledger::StartRun(const pb::RunStarted& started) {
  if (started.unix_time_s() >> 40 != 0) throw UsageError("its run starts at no possible time");
  Close();
  for (const EntryId entry : numbers_) earlier_runs_.emplace(entries_[entry].id, entry);
  numbers_.clear();
  runs_.push_back({.started = started});
}

void Ledger::AddEntry(const std::string& id, std::optional<EntryId> file) {
  if (const auto known = earlier_runs_.find(id); known != earlier_runs_.end()) {
    numbers_.push_back(known->second);
    return;
  }
  const auto entry = static_cast<EntryId>(entries_.size());
  entries_.push_back({.id = id, .file = file.value_or(entry)});
  numbers_.push_back(entry);
}

void Ledger::AddAttempt(const pb::Attempt& attempt, Position position) {
  const EntryId id = Resolve(attempt.entry());
  Entry& entry = entries_[id];
  const Attempt added{.position = position,
                      .duration_s = static_cast<float>(attempt.duration_s()),
                      .outcome = attempt.outcome(),
                      .worker = attempt.worker(),
                      .run = static_cast<std::uint16_t>(runs_.size() - 1),
                      .rerun = attempt.rerun(),
                      .covered = attempt.has_cover()};
  const auto is_own = [&](const Attempt& earlier) {
    return earlier.run == added.run && earlier.worker == added.worker;
  };
  const auto newest_first = std::views::reverse(Unsettled(entry));
  const auto replaced =
      attempt.replaces() ? std::ranges::find_if(newest_first, is_own) : newest_first.end();
  if (replaced != newest_first.end()) {
    *replaced = added;
  } else {
    if (newest_first.size() == kMostUnsettled) settled_[id].Add(newest_first.back());
    entry.attempts.push_back(added);
  }
  const auto settled = settled_.find(id);
  entry.outcome =
      FinalOutcome(Unsettled(entry), settled == settled_.end() ? Tally() : settled->second);
  runs_.back().files_left.erase(id);

  WorkerState& worker = workers_[attempt.worker()];
  worker.running.reset();
  if (entry.file != id) worker.last_finished = id;
}

void Ledger::AddIncident(const pb::Incident& incident, Position position) {
  WorkerState& worker = workers_[incident.worker()];
  worker.running.reset();
  last_incident_ =
      incident.replaces() && worker.blamed_in != 0 ? worker.blamed_in : incidents_.size() + 1;
  incidents_.resize(std::max(incidents_.size(), last_incident_));
  incidents_[last_incident_ - 1] = {SummaryOf(incident), position, incident.has_snapshot()};
  if (incident.kind() != pb::Incident::KIND_INFRA) worker.blamed_in = last_incident_;
}

void Ledger::Hand(const pb::Handover& handover) {
  for (const std::uint32_t number : handover.taken()) entries_[Resolve(number)].elsewhere = false;
  for (const std::uint32_t number : handover.given()) {
    entries_[Resolve(number)].elsewhere = true;
    runs_.back().files_left.erase(Resolve(number));
    runs_.back().left_work_to_others = true;
  }
}

// Members' runs that are merged stand for the whole, so what none of them ran is not run.
bool Ledger::IsReported(const Entry& entry) const {
  const bool is_anothers = entry.elsewhere && runs_.size() == 1;
  return !entry.attempts.empty() || (!entry.collected && !is_anothers);
}

EntryId Ledger::Resolve(std::uint32_t number) const {
  if (number >= numbers_.size()) throw UsageError("it refers to a test that it never names");
  return numbers_[number];
}

}  // namespace torchdog
