// The kernel's log, from a chosen moment on. Nothing here blocks.
#pragma once

#include <string>

#include "agent/os/file.h"
#include "proto/snapshot.pb.h"

namespace torchdog::gpu_stacks {

class KernelLog {
 public:
  // Starts at the present.
  explicit KernelLog(const Path& device = "/dev/kmsg");
  KernelLog(const KernelLog&) = delete;
  KernelLog& operator=(const KernelLog&) = delete;
  ~KernelLog();

  // Why it cannot be read, with the remedy. Empty if it can.
  const std::string& problem() const { return problem_; }

  // Forgets what has been logged so far. Unlike a time, this cannot drift from the kernel's clock.
  void Mark();
  // Sets the snapshot's driver log to the GPU drivers' messages since then, or adds a gap.
  void AddTo(pb::Snapshot& snapshot);

 private:
  int handle_;
  std::string problem_;
  std::string since_mark_;
};

}  // namespace torchdog::gpu_stacks
