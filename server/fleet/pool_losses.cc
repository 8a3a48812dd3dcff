// Finding the test that takes runners down.
//
// A machine can die before it has said what it began. So whatever it may have reached is in doubt,
// and the next holder announces each such test before it starts it. If that holder is lost too, the
// server knows which test it was in.
#include <algorithm>
#include <utility>

#include "server/fleet/pool.h"

namespace torchdog {
namespace {

// Twice the longest that a member goes without calling.
constexpr Seconds kUnheard{2};
// A worker runs a little ahead of its supervisor.
constexpr Seconds kUnjournalled{0.1};
// So that a thousand empty tests do not each wait for the server.
constexpr Seconds kLeastTestTime{0.005};

}  // namespace

Pool::Loss Pool::Lose(Seat seat, bool last_words) {
  Loss loss;
  if (!HasMember(seat)) return loss;
  for (const LeaseId id : std::set(members_.at(seat).leases)) {
    const std::vector<EntryId> rest = Rest(id);
    if (rest.empty()) continue;
    loss.had_work = true;
    const std::optional<EntryId> running = leases_.at(id).running;
    const auto doubt = running ? doubts_.find(*running) : doubts_.end();
    // A file is given up with all its tests, so both losses must be known to have been in it.
    if (doubt != doubts_.end() && (doubt->second.certain || !HasFile(*running))) {
      loss.culprits.push_back(*running);
      Close(*running);
    } else {
      doubts_[rest.front()] = {seat, running == rest.front(),
                               last_words ? kUnjournalled : kUnheard};
    }
  }
  Leave(seat);
  return loss;
}

std::optional<EntryId> Pool::CarefulFile(Seat seat) const {
  for (const LeaseId id : members_.at(seat).leases) {
    if (leases_.at(id).suspect) return leases_.at(id).parcel.file;
  }
  return std::nullopt;
}

void Pool::PassDoubtOn(LeaseId id, EntryId from, Seconds took) {
  Lease& lease = leases_.at(id);
  if (lease.suspect != from) return;
  lease.suspect.reset();
  const auto found = doubts_.find(from);
  if (found == doubts_.end()) return;
  Doubt doubt = found->second;
  // A test that was known to be running may have been just about to end.
  if (!std::exchange(doubt.certain, false)) doubt.reach -= std::max(took, kLeastTestTime);
  const std::vector<EntryId> rest = Rest(id);
  if (doubt.reach <= Seconds(0) || rest.empty()) return;
  lease.suspect = rest.front();
  doubts_[rest.front()] = doubt;
}

}  // namespace torchdog
