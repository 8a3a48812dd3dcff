// The pool of one cell, in the terms of journals and calls: it checks that members have the same
// tests, supplies estimates from history, and turns numbers into names and back.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proto/fleet.pb.h"
#include "server/fleet/pool.h"
#include "server/fleet/roll.h"

namespace torchdog {

class SharedWork {
 public:
  // The roll must have the files. `line` chooses the history.
  SharedWork(Store& store, Roll& roll, std::string line, std::string founder, pb::FilesFound plan);

  Pool& pool() { return pool_; }
  const Pool& pool() const { return pool_; }

  // These return how a member differs from the first to find or to list the same, or nothing.
  std::string Differences(const pb::FilesFound& found) const;
  std::string Differences(EntryId file, const Texts& tests, const std::string& lister) const;

  // Who first listed the file.
  std::optional<Seat> ListerOf(EntryId file) const;
  // `names` are in step with the listing's tests.
  void List(Roll::Listing listing, const Texts& names, Seconds now);

  std::vector<Parcel> ToParcels(const google::protobuf::RepeatedPtrField<pb::Batch>& batches) const;
  pb::PoolReply::Instruction ToMessage(const Instruction& instruction) const;
  std::string NameOfFile(EntryId file) const { return plan_.files(places_.at(file)); }

 private:
  std::vector<FilePlan> PlanFiles();
  std::optional<Seconds> Seed(int place) const;

  Store& store_;
  Roll& roll_;
  std::string line_;
  std::string founder_;
  pb::FilesFound plan_;
  std::map<EntryId, int> places_;  // Of the files in the plan.
  std::map<EntryId, Roll::Listing> listings_;
  Pool pool_;
};

}  // namespace torchdog
