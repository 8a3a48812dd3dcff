// Helpers are copies of this program that do what could block or must outlive it. They run in a
// session of their own, so Ctrl-C reaches only the supervisor.
#pragma once

#include <memory>
#include <string>

#include "agent/os/event_loop.h"
#include "agent/os/framing.h"

namespace torchdog {

// The supervisor's side. Nothing ever waits for a helper to end, because it may be stuck in a
// driver: dropping the link tells it to go, and the event loop reaps it when it has.
struct Helper {
  enum class Streams {
    kMerged,  // It has no input, and its errors go to `output`.
    kApart,  // It has our input and other inherited files, and its errors go to `errors` if ours go
             // apart.
  };

  // Runs `torchdog COMMAND`, with the library `preload` loaded first if there is one. Throws
  // MachineError.
  static Helper Start(EventLoop& loop, const std::string& command,
                      Streams streams = Streams::kMerged, const std::string& preload = "");

  Pid pid = 0;
  std::unique_ptr<Stream> link;
  std::unique_ptr<Stream> output;  // Its own, and its descendants'.
  std::unique_ptr<Stream> errors;
};

// The helper's side.
class SupervisorLink {
 public:
  // Also gives the process `name`, so that people can tell the helpers apart.
  explicit SupervisorLink(const char* name);

  // For a helper that may be stuck when the supervisor dies: it dies too, and never dumps core.
  static void BecomeExpendable();

  // Blocks. False once the supervisor has closed the link, or died.
  bool Receive(google::protobuf::MessageLite& message);
  // Whether Receive would return at once.
  bool HasNews() const;
  void Send(const google::protobuf::MessageLite& message) const;

  int handle() const { return handle_; }

 private:
  int handle_;
  FrameReader frames_;
};

}  // namespace torchdog
