#pragma once

#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

namespace torchdog {

// Owns a POSIX descriptor. For Linux source files only.
class OwnedFd {
 public:
  explicit OwnedFd(int fd) : fd_(fd) {}
  OwnedFd(const OwnedFd&) = delete;
  OwnedFd& operator=(const OwnedFd&) = delete;
  ~OwnedFd() {
    if (fd_ >= 0) close(fd_);
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  int fd_;
};

inline std::string ErrnoText() { return std::generic_category().message(errno); }

}  // namespace torchdog
