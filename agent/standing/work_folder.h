// Where an agent keeps its run folders. Each also holds the logs of its job.
#pragma once

#include <cstdint>
#include <vector>

#include "agent/os/file.h"
#include "agent/os/file_lock.h"

namespace torchdog {

class WorkFolder {
 public:
  // A second agent here would upload the first's runs as if they had ended, so this throws
  // UsageError if there is one. Otherwise it throws MachineError.
  WorkFolder(const Path& path, std::size_t keep);

  // Makes the folder of a job, which is left alone until End. Throws MachineError.
  Path Begin(std::int64_t cell);
  void End() { current_.clear(); }

  // Those with results that the server may not have, the oldest first.
  std::vector<Path> Unsent() const;
  // Removes the oldest of the others.
  void Prune() const;

 private:
  std::vector<Path> Ended() const;

  Path runs_;
  FileLock lock_;
  std::size_t keep_;
  Path current_;
};

}  // namespace torchdog
