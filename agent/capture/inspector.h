// Takes snapshots in a helper process, which is abandoned if it blocks or crashes.
#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "agent/capture/held_threads.h"
#include "agent/os/helper_call.h"
#include "proto/helpers.pb.h"

namespace torchdog {

inline constexpr const char* kInspectorCommand = "_inspect";

// The helper's main function.
int RunInspector();

class Inspector {
 public:
  using Callback = std::function<void(pb::Snapshot)>;

  explicit Inspector(EventLoop& loop);

  // Requests are served in order, and each is answered soon after its budget at the latest. If the
  // helper fails, the snapshot has no processes and its gaps say why.
  void Capture(pb::CaptureRequest request, Callback done);
  // Cuts short the trace in progress, if there is one.
  void Hurry();
  // Drops the requests that are not answered yet.
  void Cancel();
  // Ends a helper that has long had nothing to do, for the memory that its symbols take.
  void ReleaseIfIdle();

 private:
  void SendNext();

  EventLoop& loop_;
  HeldThreads held_;
  HelperCall<pb::Snapshot> call_;
  std::deque<std::pair<pb::CaptureRequest, Callback>> requests_;
  Seconds answered_at_{0};
  std::optional<Seconds> slowest_;  // Of the helper's answers, without the time spent tracing.
};

}  // namespace torchdog
