// Calls Poll as often as the server asks, whenever the loop runs.
#pragma once

#include <functional>
#include <string>

#include "agent/uplink/uplink.h"
#include "common/backoff.h"

namespace torchdog {

class Poller {
 public:
  using Callback = std::function<void(const pb::PollRequest& asked, const pb::UplinkReply& reply)>;

  // Each call sends `status` as it is by then. `done` follows each, whether or not it was answered.
  Poller(EventLoop& loop, ServerAddress address, const pb::PollRequest& status, Callback done);

  // Calls now, or straight after the call that is under way. The first Hurry starts the polling.
  void Hurry();
  bool ever_answered() const { return ever_answered_; }

 private:
  void Send();
  void OnReply(const pb::UplinkReply& reply);

  const pb::PollRequest& status_;
  Callback done_;
  Uplink uplink_;
  Timer next_;
  Backoff backoff_;
  bool failing_ = false;
  bool refused_ = false;
  bool hurried_ = false;
  bool ever_answered_ = false;
};

}  // namespace torchdog
