// Decides which connections to close, so that slow clients can use up neither the places nor the
// memory. Those that have kept the server waiting longest go first.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "common/duration.h"

namespace torchdog::http {

using ConnectionId = std::uint64_t;

class Crowd {
 public:
  Crowd(std::size_t most_connections, std::size_t most_bytes)
      : most_connections_(most_connections), most_bytes_(most_bytes) {}

  // It is the client's turn, to send or to receive, and `bytes` are held for it meanwhile.
  void AwaitClient(ConnectionId id, Seconds deadline, std::size_t bytes = 0);
  // It is the server's turn. Such a connection is never closed.
  void AwaitServer(ConnectionId id) { members_[id].reset(); }
  void Remove(ConnectionId id) { members_.erase(id); }
  // No deadline, present or to come, is later than this.
  void CloseBy(Seconds deadline) { closing_time_ = deadline; }

  // One that must go. Remove it, and ask again.
  std::optional<ConnectionId> Surplus(Seconds now) const;

 private:
  struct Wait {
    std::uint64_t turn;
    Seconds deadline;
    std::size_t bytes;
  };

  std::optional<ConnectionId> Oldest(std::size_t least_bytes) const;

  std::size_t most_connections_;
  std::size_t most_bytes_;
  std::map<ConnectionId, std::optional<Wait>> members_;
  std::uint64_t turns_ = 0;
  Seconds closing_time_ = Seconds::max();
};

}  // namespace torchdog::http
