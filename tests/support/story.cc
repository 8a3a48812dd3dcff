#include "tests/support/story.h"

#include <algorithm>

#include "agent/journal/journal.h"

namespace torchdog {

pb::RunStarted& Story::Start(std::uint32_t shard, std::uint32_t shard_count) {
  ids_.clear();
  pb::RunStarted& started = *Add().mutable_run_started();
  started.set_format(kJournalFormat);
  started.set_id(RandomToken());
  started.set_shard(shard);
  started.set_shard_count(shard_count);
  return started;
}

pb::FilesFound& Story::Find(const std::vector<std::string>& files) {
  ids_.insert(ids_.end(), files.begin(), files.end());
  pb::FilesFound& found = *Add().mutable_files_found();
  for (const std::string& file : files) found.add_files(file);
  return found;
}

pb::FileCollected& Story::Collect(const std::string& file, const std::vector<std::string>& tests) {
  pb::FileCollected& collected = *Add().mutable_file_collected();
  collected.set_file(Number(file));
  collected.set_worker(1);
  for (const std::string& test : tests) collected.add_tests(test);
  ids_.insert(ids_.end(), tests.begin(), tests.end());
  return collected;
}

pb::PhaseStarted& Story::Begin(const std::string& id, pb::Phase phase) {
  pb::PhaseStarted& started = *Add().mutable_phase_started();
  started.set_worker(1);
  started.set_phase(phase);
  started.set_entry(Number(id));
  return started;
}

pb::Attempt& Story::Try(const std::string& id, pb::Outcome outcome, double seconds) {
  pb::Attempt& attempt = *Add().mutable_attempt();
  attempt.set_entry(Number(id));
  attempt.set_worker(1);
  attempt.set_outcome(outcome);
  attempt.set_duration_s(seconds);
  return attempt;
}

pb::Incident& Story::Incident(pb::Incident::Kind kind, const std::string& test) {
  pb::Incident& incident = *Add().mutable_incident();
  incident.set_kind(kind);
  incident.set_phase(test.empty() ? pb::PHASE_EXIT : pb::PHASE_CALL);
  incident.set_worker(1);
  incident.set_test(test);
  incident.set_signature("v1 signature");
  incident.set_reason("The reason.");
  return incident;
}

pb::RunFinished& Story::Finish(pb::RunFinished::Ending ending, const std::string& reason) {
  pb::RunFinished& finished = *Add().mutable_run_finished();
  finished.set_ending(ending);
  finished.set_reason(reason);
  return finished;
}

pb::RunStarted& Story::StartWith(const std::vector<std::string>& tests) {
  pb::RunStarted& started = Start();
  const std::string file(FileOfTest(tests.front()));
  Find({file});
  Collect(file, tests);
  return started;
}

pb::Incident& Story::Hang(const std::string& test) {
  pb::Incident& incident = Incident(pb::Incident::KIND_HANG, test);
  Try(test, pb::OUTCOME_HUNG);
  return incident;
}

Ledger Story::Fold() const {
  Ledger ledger;
  Position position = 0;
  for (const pb::Event& event : events_) ledger.Apply(event, position++);
  ledger.Close();
  return ledger;
}

RunFolder Story::Write(const Path& folder) const {
  RunFolder run = RunFolder::Claim(folder, false);
  JournalWriter writer(run.Journal());
  for (const pb::Event& event : events_) writer.Append(event);
  writer.Flush();
  return run;
}

// One second passes between events.
pb::Event& Story::Add() {
  events_.emplace_back();
  events_.back().set_time_ms(1000 * (events_.size() - 1));
  return events_.back();
}

std::uint32_t Story::Number(const std::string& id) const {
  return static_cast<std::uint32_t>(std::ranges::find(ids_, id) - ids_.begin());
}

}  // namespace torchdog
