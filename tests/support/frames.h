// Made-up stacks.
#pragma once

#include <string>
#include <vector>

#include "common/frame_rules.h"
#include "proto/snapshot.pb.h"

namespace torchdog::frames {

inline const FrameRules& Rules() {
  static const FrameRules kRules = FrameRules::BuiltIn();
  return kRules;
}

inline pb::Frame Python(const std::string& function, const std::string& file = "/src/test_a.py",
                        std::uint32_t line = 7) {
  pb::Frame frame;
  frame.set_kind(pb::Frame::KIND_PYTHON);
  frame.set_function(function);
  frame.set_file(file);
  frame.set_line(line);
  return frame;
}

inline pb::Frame Native(const std::string& function,
                        const std::string& module = "libtorch_cpu.so") {
  pb::Frame frame;
  frame.set_kind(pb::Frame::KIND_NATIVE);
  frame.set_function(function);
  frame.set_module("/lib/" + module);
  return frame;
}

inline pb::Frame Libc(const std::string& function) { return Native(function, "libc.so.6"); }

inline pb::Frame Interpreter(const std::string& function) {
  pb::Frame frame = Native(function, "python3.12");
  frame.set_interpreter(true);
  return frame;
}

inline pb::Frame Pytest() {
  return Python("pytest_pyfunc_call", "/env/lib/python3.12/site-packages/_pytest/python.py");
}

// Innermost first.
inline pb::Thread Thread(const std::vector<pb::Frame>& stack, std::uint32_t tid = 10) {
  pb::Thread thread;
  thread.set_tid(tid);
  thread.set_state(pb::Thread::STATE_SLEEPING);
  for (const pb::Frame& frame : stack) *thread.add_frames() = frame;
  return thread;
}

}  // namespace torchdog::frames
