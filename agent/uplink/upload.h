// Keeps the server up to date with a journal that is still being written.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/journal/recorder.h"
#include "agent/journal/run_folder.h"
#include "agent/uplink/uplink.h"
#include "common/backoff.h"

namespace torchdog {

class Upload {
 public:
  struct Callbacks {
    std::function<void(const std::string&)> notice;
    std::function<void()> cancelled;
  };
  // For a member of a shared run. Each request is answered or fails before the next is made.
  struct Pool {
    std::function<pb::PoolRequest()> request;
    std::function<void(const pb::PoolReply&)> reply;
  };

  // The recorder must hold the start of its run.
  Upload(EventLoop& loop, ServerAddress address, Recorder& recorder, RunFolder folder,
         Callbacks callbacks);

  void SetPool(std::optional<Pool> pool) { pool_ = std::move(pool); }
  // Calls the server now, rather than at the next interval, unless it is down.
  void Hurry();
  // The journal has had its last event. Runs the loop until the server has it all, and returns
  // whether it does. It gives up at a signal, after `limit`, or after a silence of `patience`.
  bool Finish(Seconds patience, std::optional<Seconds> limit);

  const std::string& key() const { return key_; }
  bool ever_reached() const { return ever_reached_; }
  // Why the last call failed, or nothing.
  const std::string& trouble() const { return trouble_; }
  // Why the server will have no more of this run, or nothing.
  const std::string& refusal() const { return refusal_; }
  // Since the last call that succeeded.
  Seconds silence() const { return loop_.Now() - heard_; }
  bool HasStored(Position end) const { return stored_end_ >= end; }
  // Results that the server has not acknowledged.
  std::size_t UnsentAttempts() const;

 private:
  void Send();
  void OnReply(const pb::UplinkReply& reply, const pb::SyncRequest& asked);
  void OnFailure(const pb::UplinkReply& reply);

  EventLoop& loop_;
  Recorder& recorder_;
  RunFolder folder_;
  std::string key_;
  Callbacks callbacks_;
  std::optional<Pool> pool_;
  std::optional<pb::Judgement> last_;
  Uplink uplink_;
  Timer next_;
  Backoff backoff_;
  Seconds heard_;
  Position stored_end_ = 0;
  std::string trouble_;
  std::string refusal_;
  bool ever_reached_ = false;
  bool hurried_ = false;
  bool complete_ = false;
  bool given_up_ = false;
  Seconds patience_{0};
};

}  // namespace torchdog
