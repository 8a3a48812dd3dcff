#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "agent/os/file_lock.h"
#include "agent/os/unique_fd.h"

namespace torchdog {

struct FileLock::Handle {
  UniqueFd fd;
};

FileLock::FileLock(const Path& path) : handle_(std::make_unique<Handle>()) {
  // NFS locks only what is open for writing, but a run folder may be read-only.
  handle_->fd = UniqueFd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!handle_->fd) handle_->fd = UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!handle_->fd) ThrowSystemError("cannot open " + path.string());
  taken_ = flock(handle_->fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

FileLock::~FileLock() = default;

}  // namespace torchdog
