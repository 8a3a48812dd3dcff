// Calls to the server from an event loop. A helper process makes them, and is replaced if it
// blocks. If this process is killed, the helper sends what is left of the journal, and says so.
#pragma once

#include <functional>
#include <optional>

#include "agent/os/helper.h"
#include "agent/uplink/client.h"

namespace torchdog {

inline constexpr const char* kUplinkCommand = "_uplink";

// The helper's main function.
int RunUplinkHelper();

class Uplink {
 public:
  using Callback = std::function<void(const pb::UplinkReply&)>;

  Uplink(EventLoop& loop, ServerAddress address);
  Uplink(const Uplink&) = delete;
  Uplink& operator=(const Uplink&) = delete;
  ~Uplink() { Dismiss(); }

  // One at a time. `done` is called later, within a little more than kCallDeadline.
  void Call(pb::UplinkRequest request, Callback done);
  bool busy() const { return static_cast<bool>(done_); }

 private:
  void Start();
  void Answer(const pb::UplinkReply& reply);
  void Fail(const std::string& why);
  void Dismiss();

  EventLoop& loop_;
  ServerAddress address_;
  Timer deadline_;
  std::optional<Helper> helper_;
  FrameReader frames_;
  Callback done_;
};

}  // namespace torchdog
