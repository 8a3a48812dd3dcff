// Python's tracebacks, in its own style and in pytest's.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "agent/import/account.h"
#include "proto/snapshot.pb.h"

namespace torchdog::importer {

// `File "a.py", line 3, in f`, faulthandler's form of it, or pytest's `a.py:3: in f`.
std::optional<pb::Frame> ParseFrame(std::string_view line);
pb::Thread ThreadOfTraceback(std::string_view traceback);
// The exception that ends a traceback, as pytest would give it to the plugin.
std::string MessageOfTraceback(std::string_view traceback);

// The outermost frame that is a test's function, or else the top level of a file of tests.
const pb::Frame* TestFrame(const pb::Thread& thread);

// Picks the last error out of any program's output.
class LastError {
 public:
  void Read(std::string_view line);
  // Nothing if there was none.
  std::optional<Words> words() const;

 private:
  std::string message_;
  Excerpt details_;
  Excerpt frames_;  // Since that error.
  bool has_frames_ = false;
  int lines_since_frame_ = 0;
};

}  // namespace torchdog::importer
