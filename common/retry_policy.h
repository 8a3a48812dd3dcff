// Decides which failures are worth a fresh worker. Each costs an import of torch, and a hang costs
// a timeout too, so a cause that has proved itself is not tried again.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/test_id.h"

namespace torchdog {

class RetryPolicy {
 public:
  explicit RetryPolicy(std::size_t retries) : retries_(retries) {}

  struct Decision {
    bool retry = false;
    std::vector<EntryId> give_up;  // Others whose retries are no longer worth running.
  };

  // An attempt at a test, or at importing a file, failed with this signature.
  Decision Failed(EntryId entry, const std::string& signature, bool incident);
  // An attempt did not fail, or the retry was cancelled. Returns whether a retry was pending.
  bool Settled(EntryId entry);
  std::size_t pending() const { return pending_.size(); }

 private:
  std::size_t retries_;
  std::map<EntryId, std::size_t> failures_;
  std::map<EntryId, std::string> pending_;  // The signature of each failure that awaits a retry.
  // For an incident, how often it was seen. For a failure, how many tests it outlasted retries in.
  std::map<std::string, std::size_t> strikes_;
};

}  // namespace torchdog
