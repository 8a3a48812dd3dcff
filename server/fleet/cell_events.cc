// What each event of a journal does to its cell.
#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include "common/text.h"
#include "server/fleet/cell.h"
#include "server/fleet/cell_verdict.h"

namespace torchdog {

void Cell::Apply(Session& session, const pb::Event& event, Seconds now) {
  if (event.has_attempt()) {
    OnAttempt(session, event, now);
  } else if (event.has_phase_started()) {
    const pb::PhaseStarted& started = event.phase_started();
    Session::Worker& worker = session.workers[started.worker()];
    worker.phase = started.phase();
    const EntryId entry = started.has_entry() ? session.numbers[started.entry()] : kNoEntry;
    if (std::exchange(worker.running, entry) != entry) worker.since = now;
    if (work_) work_->pool().Began(session.seat, worker.running, now);
  } else if (event.has_files_found()) {
    OnFiles(session, event.files_found());
  } else if (event.has_file_collected()) {
    OnTests(session, event.file_collected(), now);
  } else if (event.has_handover() && work_) {
    work_->pool().Given(session.seat, session.Resolve(event.handover().given()));
    work_->pool().Taken(session.seat, session.Resolve(event.handover().taken()), now);
  } else if (event.has_incident()) {
    const pb::Incident& incident = event.incident();
    const auto elapsed = static_cast<std::int64_t>(event.time_ms() / 1000);
    incidents_.Add(session.seat, incident, session.started.unix_time_s() + elapsed, false);
    session.workers[incident.worker()].running = kNoEntry;
    session.workers[incident.worker()].blamed = StableHash(incident.test());
  } else if (event.has_run_finished()) {
    Leave(session, event.run_finished());
    session.Close(store_.db);
  }
}

void Cell::OnFiles(Session& session, const pb::FilesFound& found) {
  const bool joins = found.has_sharing() && session.part == Session::Part::kAlone;
  if (joins && work_) {
    if (const std::string why = work_->Differences(found); !why.empty()) Refuse(session, why);
  }
  if (session.part == Session::Part::kRefused) return NumberKnown(session, found.files());
  if (!joins) return session.Number(store_.db, roll_.AddFiles(found.files()));

  session.part = Session::Part::kMember;
  if (!work_ && !facts_.wanted) {
    // The run may have been made with no server, and uploaded since.
    const std::optional<Verdict> stored = JudgeSuites(sessions_);
    if (stored && stored->status <= kExitRed) {
      session.part = Session::Part::kLeft;
      return NumberKnown(session, found.files());
    }
  }
  session.Number(store_.db, roll_.AddFiles(found.files()));
  if (work_) return;
  store_.db.Run("INSERT INTO plans VALUES (?, ?, ?)", facts_.id, session.runner, Pack(found));
  work_.emplace(store_, roll_, Line(), session.runner, found);
  if (cut_short_.empty()) state_ = pb::STATE_RUNNING;
}

void Cell::OnTests(Session& session, const pb::FileCollected& collected, Seconds now) {
  session.workers[collected.worker()].running = kNoEntry;
  const EntryId file = session.numbers[collected.file()];
  const bool for_pool =
      session.part == Session::Part::kMember && work_.value().pool().HasFile(file);
  const std::optional<Seat> lister = for_pool ? work_->ListerOf(file) : std::nullopt;
  if (lister) {
    session.compared = true;
    const std::string why =
        work_->Differences(file, collected.tests(), sessions_.at(*lister).runner);
    if (!why.empty()) Refuse(session, why);
  }
  if (session.part == Session::Part::kRefused || file == kNoEntry) {
    return NumberKnown(session, collected.tests());
  }
  const bool is_first = for_pool && !lister;
  std::vector<EntryId> tests =
      roll_.AddTests(file, collected, is_first ? std::optional(session.seat) : std::nullopt);
  session.Number(store_.db, tests);
  if (is_first) {
    const Seconds took(collected.duration_s() > 0 ? collected.duration_s() : 0);
    work_->List({file, session.seat, took, tests}, collected.tests(), now);
    work_->pool().Taken(session.seat, tests, now);
  } else if (for_pool) {
    work_->pool().Imported(session.seat, file);
  }
}

void Cell::OnAttempt(Session& session, const pb::Event& event, Seconds now) {
  const pb::Attempt& attempt = event.attempt();
  const EntryId entry = session.numbers[attempt.entry()];
  Session::Worker& worker = session.workers[attempt.worker()];
  worker.running = kNoEntry;
  if (entry == kNoEntry) return;
  if (roll_[entry].file != entry) worker.last_finished = entry;

  const bool had_outcome = roll_[entry].outcome != pb::OUTCOME_NOT_RUN;
  const bool has_incident = std::exchange(worker.blamed, {}) == roll_[entry].hash;
  roll_.AddAttempt(entry, attempt, {session.seat, event.time_ms(), has_incident});
  if (!work_) return;
  if (attempt.replaces() && attempt.rerun()) OnExcused(session, attempt, entry);
  if (roll_[entry].outcome != pb::OUTCOME_NOT_RUN) {
    work_->pool().Settle(session.seat, entry, Seconds(roll_[entry].duration_s), now);
  } else if (had_outcome) {
    work_->pool().Unsettle(session.seat, entry, now);
  }
}

// Each machine takes a GPU that breaks for its own fault, so only here can a pattern be seen.
void Cell::OnExcused(Session& session, const pb::Attempt& attempt, EntryId entry) {
  const Seat first = excused_.try_emplace(entry, session.seat).first->second;
  if (first == session.seat || roll_[entry].outcome != pb::OUTCOME_NOT_RUN) return;
  pb::Incident incident;
  incident.set_worker(attempt.worker());
  incident.set_phase(session.workers[attempt.worker()].phase);
  incident.set_reason(fmt::format("It left a GPU broken on {}, and then on {}.",
                                  sessions_.at(first).runner, session.runner));
  incident.mutable_snapshot()->add_gaps("the stacks are with the two runners' own incidents");
  Convict(session, incident, entry);
}

// Without adding to the cell what only this session has.
void Cell::NumberKnown(Session& session, const Texts& names) {
  std::vector<EntryId> entries;
  for (const std::string& name : names)
    entries.push_back(roll_.Find(StableHash(name)).value_or(kNoEntry));
  session.Number(store_.db, entries);
}

void Cell::Refuse(Session& session, const std::string& why) {
  spdlog::warn("run {}: {} is refused: {}", facts_.key, session.runner, why);
  work_.value().pool().Leave(session.seat);
  session.part = Session::Part::kRefused;
  session.reason = why;
}

}  // namespace torchdog
