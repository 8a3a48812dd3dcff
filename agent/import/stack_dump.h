// The stacks that faulthandler and pytest-timeout print, and the GPU runtimes' words for a fault.
#pragma once

#include <string>
#include <string_view>

#include "proto/snapshot.pb.h"

namespace torchdog::importer {

class StackDump {
 public:
  enum class Cause {
    kNone,
    kFatal,    // A signal, or a Windows exception.
    kTimeout,  // pytest-timeout ended the process.
    kSlow,     // A timer printed the stacks, and the process may have gone on.
  };

  // `line` may begin with whatever pytest had printed on it.
  void Read(std::string_view line);
  void Clear() { *this = {}; }

  bool empty() const { return cause_ == Cause::kNone && gpu_fault_.empty(); }
  Cause cause() const { return cause_; }
  const std::string& how() const { return how_; }  // "SIGSEGV", "access violation"
  const std::string& gpu_fault() const { return gpu_fault_; }
  // The thread that faulted, or else the one that ran the test. Null if there are no stacks.
  const pb::Thread* Blamed() const;
  // The thread that ran pytest.
  const pb::Thread* Main() const;
  // Threads are numbered from 1, since a log does not give their ids.
  pb::Snapshot Snapshot() const;

 private:
  bool ReadCause(std::string_view line);
  void Begin(Cause cause, std::string how);
  void ReadStack(std::string_view line);

  Cause cause_ = Cause::kNone;
  std::string how_;
  std::string gpu_fault_;
  pb::Process process_;
  std::uint32_t current_ = 0;
  bool outermost_first_ = false;
  bool closed_ = false;  // Frames that come now are not the last thread's.
  bool ended_ = false;   // Nor are threads this dump's.
};

}  // namespace torchdog::importer
