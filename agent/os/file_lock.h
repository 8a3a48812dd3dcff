#pragma once

#include <memory>

#include "agent/os/file.h"
#include "common/duration.h"

namespace torchdog {

// Tells other processes that a file is in use, until it is destroyed or the process dies.
class FileLock {
 public:
  // Of a folder, or of a file that it makes if need be. Throws MachineError.
  explicit FileLock(const Path& path, Seconds patience = Seconds(0));
  ~FileLock();

  // False on a file system that has no locks, since that alone must stop nothing.
  bool is_taken_by_another() const { return taken_; }

 private:
  struct Handle;
  std::unique_ptr<Handle> handle_;
  bool taken_ = false;
};

}  // namespace torchdog
