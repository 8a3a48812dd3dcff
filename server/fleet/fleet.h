// Everything that changes the database, and all that the server keeps in memory. It lives on the
// writer's thread. Requests throw UsageError or Refusal only before they have changed anything.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "server/fleet/cell.h"
#include "server/fleet/dispatch.h"
#include "server/store/retention.h"

namespace torchdog {

class Fleet {
 public:
  struct Options {
    Seconds lease_timeout;
    Seconds expire;
    Retention retention;
  };

  // Resumes the cells that were open.
  Fleet(Database& db, Tallies& tallies, const Options& options);

  pb::SyncReply Sync(const pb::SyncRequest& request);
  pb::PollReply Poll(const pb::PollRequest& request);
  pb::Run Submit(const pb::SubmitRequest& request);
  pb::Run Cancel(const pb::RunRequest& request);
  pb::Run Prioritize(const pb::PrioritizeRequest& request);
  pb::Runner Drain(const pb::DrainRequest& request);
  pb::Activity GetActivity(const pb::RunRequest& request) const;

  // `elapsed` is the time since the last tick.
  void Tick(Seconds elapsed);

 private:
  struct Loaded {
    Loaded(Store& store, RowId id, Seconds now) : cell(store, id, now), wanted_at(now) {}
    Cell cell;
    Seconds wanted_at;  // When somebody last called about it, or could have served it.
  };

  Loaded& Load(RowId id);
  RowId CellFor(const pb::SyncRequest& request);
  RowId AddRun(const std::string& key);
  RowId AddVariant(const Labels& labels);
  std::vector<const Cell*> OpenMatrixCells() const;
  void Survey(Loaded& loaded);
  Seconds Interval() const;

  Store store_;
  Options options_;
  Seconds now_{0};
  Seconds next_survey_{0};
  Dispatch dispatch_;
  std::map<RowId, Loaded> cells_;
};

}  // namespace torchdog
