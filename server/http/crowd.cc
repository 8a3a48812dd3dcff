#include "server/http/crowd.h"

#include <algorithm>

namespace torchdog::http {

void Crowd::AwaitClient(ConnectionId id, Seconds deadline, std::size_t bytes) {
  members_[id] = Wait{++turns_, deadline, bytes};
}

std::optional<ConnectionId> Crowd::Surplus(Seconds now) const {
  std::size_t bytes = 0;
  std::size_t holders = 0;
  for (const auto& [id, wait] : members_) {
    if (!wait) continue;
    if (std::min(wait->deadline, closing_time_) <= now) return id;
    bytes += wait->bytes;
    if (wait->bytes > 0) ++holders;
  }
  // One reply may be of any size, or it could never be fetched.
  if (bytes > most_bytes_ && holders > 1) return Oldest(1);
  return members_.size() > most_connections_ ? Oldest(0) : std::nullopt;
}

std::optional<ConnectionId> Crowd::Oldest(std::size_t least_bytes) const {
  std::optional<ConnectionId> oldest;
  std::uint64_t earliest = turns_ + 1;
  for (const auto& [id, wait] : members_) {
    if (!wait || wait->bytes < least_bytes || wait->turn >= earliest) continue;
    oldest = id;
    earliest = wait->turn;
  }
  return oldest;
}

}  // namespace torchdog::http
