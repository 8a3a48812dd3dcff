// Makes up the events of a run, naming files and tests by id rather than by number.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "agent/journal/run_folder.h"
#include "common/ledger.h"
#include "proto/journal.pb.h"

namespace torchdog {

// Each function adds an event, and returns it so that a test can say more. Worker 1 does it all.
class Story {
 public:
  // Starts another run, as in a merged journal.
  pb::RunStarted& Start(std::uint32_t shard = 1, std::uint32_t shard_count = 1);
  pb::FilesFound& Find(const std::vector<std::string>& files);
  pb::FileCollected& Collect(const std::string& file, const std::vector<std::string>& tests);
  pb::PhaseStarted& Begin(const std::string& id, pb::Phase phase = pb::PHASE_CALL);
  pb::Attempt& Try(const std::string& id, pb::Outcome outcome, double seconds = 1);
  pb::Incident& Incident(pb::Incident::Kind kind, const std::string& test);
  pb::RunFinished& Finish(pb::RunFinished::Ending ending = pb::RunFinished::ENDING_COMPLETE,
                          const std::string& reason = "");

  // Starts a run that has collected these tests, all of one file.
  pb::RunStarted& StartWith(const std::vector<std::string>& tests);
  // An incident, and the attempt that it ended.
  pb::Incident& Hang(const std::string& test);

  const std::deque<pb::Event>& events() const { return events_; }
  Ledger Fold() const;
  RunFolder Write(const Path& folder) const;

 private:
  pb::Event& Add();
  std::uint32_t Number(const std::string& id) const;

  std::deque<pb::Event> events_;
  std::vector<std::string> ids_;
};

}  // namespace torchdog
