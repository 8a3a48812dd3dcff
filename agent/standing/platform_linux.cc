#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "agent/os/unique_fd.h"
#include "agent/standing/platform.h"
#include "common/error.h"

namespace torchdog {

std::string OwnProgram() { return "/proc/self/exe"; }

struct FolderLock::Handle {
  UniqueFd fd;
};

FolderLock::FolderLock(const Path& folder) : handle_(std::make_unique<Handle>()) {
  const Path path = folder / "lock";
  handle_->fd = UniqueFd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!handle_->fd) ThrowSystemError("cannot write " + path.string());
  // Some network file systems have no locks, and that alone must not stop the agent.
  if (flock(handle_->fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw UsageError("another agent is using " + folder.string() + "; give each its own work_dir");
  }
}

FolderLock::~FolderLock() = default;

}  // namespace torchdog
