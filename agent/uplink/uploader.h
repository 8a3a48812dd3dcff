// Sends one run of a journal to the server, from wherever the server says that it had got to.
#pragma once

#include <limits>

#include "agent/journal/journal.h"
#include "agent/uplink/client.h"

namespace torchdog {

class Uploader {
 public:
  static constexpr Position kWholeJournal = std::numeric_limits<Position>::max();

  // The run's first event is at `start`. Throws UsageError.
  Uploader(Client& client, const Path& journal, Position start);

  // Makes one call, with the next of the events before `end`. The request's `pool` and `last` go
  // only with the last of them. Throws as the client does.
  pb::SyncReply Step(pb::SyncRequest request, Position end, Seconds deadline = kCallDeadline);
  // Whether the last step left nothing to send, and so was the whole request.
  bool caught_up() const { return caught_up_; }
  Position stored_end() const { return next_.position; }
  // How many events the server has taken from this object.
  std::uint64_t sent() const { return sent_; }

 private:
  struct Place {
    Position position = 0;
    std::uint64_t number = 0;
  };

  std::optional<pb::Event> Read(Place& place, Position end);
  void SkipTo(std::uint64_t number);

  Client& client_;
  JournalReader journal_;
  Position start_;
  Place next_;
  bool caught_up_ = false;
  std::uint64_t sent_ = 0;
};

// Makes the key of a run that was given none.
std::string KeyOf(const pb::RunStarted& started);
// A run's own verdict, as a server takes it: a command that failed is red, whatever its status.
pb::Judgement JudgementOf(const Ledger& ledger);

}  // namespace torchdog
