#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

#include "agent/os/file_lock.h"
#include "agent/os/unique_fd.h"

namespace torchdog {

struct FileLock::Handle {
  UniqueFd fd;
};

FileLock::FileLock(const Path& path, Seconds patience) : handle_(std::make_unique<Handle>()) {
  // NFS locks only what is open for writing, but a run folder may be read-only.
  handle_->fd = UniqueFd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!handle_->fd) handle_->fd = UniqueFd(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!handle_->fd) ThrowSystemError("cannot open " + path.string());
  constexpr Seconds kPause{0.02};
  for (;; patience -= kPause) {
    taken_ = flock(handle_->fd.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (!taken_ || patience <= Seconds(0)) return;
    std::this_thread::sleep_for(kPause);
  }
}

FileLock::~FileLock() = default;

}  // namespace torchdog
