// Asks the GPU helper, a process that loads the vendor's libraries and is abandoned if they block.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agent/os/helper.h"
#include "proto/gpu_helper.pb.h"

namespace torchdog {

inline constexpr const char* kGpuCommand = "_gpu";

// The helper's main function.
int RunGpuHelper();

class GpuCall {
 public:
  using Callback = std::function<void(pb::GpuReply)>;

  explicit GpuCall(EventLoop& loop) : loop_(loop), deadline_(loop) {}
  GpuCall(const GpuCall&) = delete;
  GpuCall& operator=(const GpuCall&) = delete;
  ~GpuCall() { Dismiss(); }

  // One at a time. `done` is called within `budget`, and may destroy this object. The helper stays
  // for the next request only after a reading of usage.
  void Ask(const pb::GpuRequest& request, Seconds budget, Callback done);
  bool busy() const { return static_cast<bool>(done_); }

  // Runs the loop until the reply. Throws Cancelled.
  static pb::GpuReply Await(EventLoop& loop, const pb::GpuRequest& request, Seconds budget);

 private:
  void Start(const pb::GpuRequest& request);
  void Answer(pb::GpuReply reply);
  void Fail(const std::string& why);
  void Dismiss();

  EventLoop& loop_;
  Timer deadline_;
  std::optional<Helper> helper_;
  FrameReader frames_;
  std::string last_words_;
  Callback done_;
};

}  // namespace torchdog
