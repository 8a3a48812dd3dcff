// Hears from the shim in a process that has met a fatal signal.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/os/event_loop.h"
#include "agent/os/file.h"
#include "proto/helpers.pb.h"

namespace torchdog {

class FaultListener {
 public:
  // The process stays held until the last copy of `hold` is dropped.
  using Callback = std::function<void(pb::CaptureRequest::Held, std::shared_ptr<Stream> hold)>;

  FaultListener(EventLoop& loop, Callback on_fault);

  // Writes the shim into `folder`, and returns the "NAME=value" variables that make a process and
  // its descendants load it and report here.
  std::vector<std::string> Install(const Path& folder) const;

 private:
  void OnConnection(std::unique_ptr<Stream> stream, Pid pid);

  Callback on_fault_;
  std::map<Stream*, std::shared_ptr<Stream>> connecting_;
  Listener listener_;
};

}  // namespace torchdog
