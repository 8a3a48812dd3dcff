// What a standing agent needs of the operating system, beyond what a run does.
#pragma once

#include <memory>
#include <string>

#include "agent/os/file.h"

namespace torchdog {

// For a keeper to start. It is this very program, even after an upgrade has replaced its file.
std::string OwnProgram();

// Held until it is destroyed, or the process dies.
class FolderLock {
 public:
  // Throws UsageError if another process has it, and otherwise MachineError.
  explicit FolderLock(const Path& folder);
  ~FolderLock();

 private:
  struct Handle;
  std::unique_ptr<Handle> handle_;
};

}  // namespace torchdog
