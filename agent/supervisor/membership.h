// This torchdog's part in a shared run. It asks the server for work as workers come free, feeds the
// local scheduler with the leases, and gives back what the server recalls. Retries, isolation and
// serial tests stay local matters.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "agent/supervisor/history.h"
#include "agent/supervisor/run.h"
#include "common/scheduler.h"

namespace torchdog {

// Waits a little for the server. Returns whether the run is to be shared through it.
bool ReachPool(Run& run);

class Membership {
 public:
  // The scheduler has just been given the files, which are the journal's first `files` entries.
  // `changed` is called when a waiting worker may have something to do. It must outlive this
  // object, and may become empty.
  Membership(Run& run, Scheduler& scheduler, History& history, std::size_t files,
             const std::function<void()>& changed);
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;
  ~Membership() { upload_.SetPool(std::nullopt); }

  // The scheduler has just been given a file's tests. Only those that were leased stay with it.
  void Listed(EntryId file, std::span<const TestPlan> tests);
  // Makes an order wait until the server knows of it, if it could take this machine down.
  Order Vet(WorkerId worker, Order order);
  // To be called whenever the workers have been given their orders.
  void Update();
  // The workers are gone. Runs the loop until the server has the verdict of the whole run.
  void Leave();

 private:
  struct File {
    std::vector<pb::Batch> awaiting_import;
    std::unordered_map<std::uint64_t, EntryId> tests;
  };

  pb::PoolRequest Request();
  void AddHoldings(pb::PoolRequest& request) const;
  void OnReply(const pb::PoolReply& reply);
  void Take(EntryId file, const pb::Batch& batch);
  void GiveBack(EntryId file, const pb::Batch& batch);
  std::vector<EntryId> Find(EntryId file, const pb::Batch& batch) const;
  void Hand(std::span<const EntryId> taken, std::span<const EntryId> given);
  bool ServerIsGone() const;
  std::vector<EntryId> Elsewhere() const;
  void GiveUp();

  Run& run_;
  Upload& upload_;
  Scheduler& scheduler_;
  History& history_;
  const std::function<void()>& changed_;
  std::map<std::string, EntryId> names_;
  std::map<EntryId, File> files_;
  pb::PoolRequest asked_;
  bool joined_ = false;
  std::uint32_t seen_ = 0;
  bool closed_ = false;
  bool leaving_ = false;
  bool answered_ = false;
  std::string careful_;
  std::map<WorkerId, std::pair<EntryId, Position>> announced_;  // With where the journal says so.
};

}  // namespace torchdog
