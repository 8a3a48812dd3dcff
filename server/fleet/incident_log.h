// The incidents of one cell.
#pragma once

#include <vector>

#include "proto/journal.pb.h"
#include "server/fleet/pool.h"
#include "server/fleet/store.h"

namespace torchdog {

class IncidentLog {
 public:
  struct Summary {
    Seat seat;
    std::optional<std::uint64_t> test;  // Its hash.
    pb::Incident incident;
  };

  IncidentLog(Store& store, RowId cell) : store_(store), cell_(cell) {}

  // One that is `inferred` is the server's own account of a lost session.
  void Add(Seat seat, const pb::Incident& incident, std::int64_t time, bool inferred);
  // The session was not lost after all.
  void WithdrawLoss(Seat seat);
  std::vector<Summary> All() const;

 private:
  Store& store_;
  RowId cell_;
};

}  // namespace torchdog
