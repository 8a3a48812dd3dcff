// Takes snapshots of process trees. Any step can block in a driver, so the supervisor never calls
// this itself: see inspector.h.
#pragma once

#include <functional>
#include <memory>

#include "proto/helpers.pb.h"

namespace torchdog {

// Keeps parsed libraries between captures, which is what makes repeated samples cheap.
class Capturer {
 public:
  Capturer();
  ~Capturer();

  // A trace ends early once `hurried` says so.
  pb::Snapshot Capture(const pb::CaptureRequest& request, const std::function<bool()>& hurried);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace torchdog
