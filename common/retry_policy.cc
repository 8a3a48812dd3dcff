#include "common/retry_policy.h"

namespace torchdog {
namespace {

constexpr std::size_t kMostStrikes = 3;

}  // namespace

RetryPolicy::Decision RetryPolicy::Failed(EntryId entry, const std::string& signature,
                                          bool incident) {
  if (retries_ == 0) return {};
  pending_[entry] = signature;
  const bool exhausted = ++failures_[entry] > retries_;
  if (incident || exhausted) ++strikes_[signature];
  const auto strikes = strikes_.find(signature);
  const bool proved = strikes != strikes_.end() && strikes->second >= kMostStrikes;

  Decision decision{.retry = !exhausted && !proved};
  if (!decision.retry) pending_.erase(entry);
  if (proved && (incident || exhausted)) {
    for (const auto& [other, theirs] : pending_) {
      if (theirs == signature) decision.give_up.push_back(other);
    }
  }
  return decision;
}

bool RetryPolicy::Settled(EntryId entry) { return pending_.erase(entry) > 0; }

}  // namespace torchdog
