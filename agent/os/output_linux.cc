#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <optional>
#include <set>

#include "agent/os/output.h"

namespace torchdog {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kLookEveryMs = 500;

struct Readers {
  std::optional<Clock::time_point> limit;
  std::set<int> abandoned;
};

Readers& TheReaders() {
  static Readers readers;
  return readers;
}

// Holds back the signals that ask us to stop, so that one can be seen and still be handled later.
class HeldSignals {
 public:
  HeldSignals() {
    sigemptyset(&held_);
    for (const int number : {SIGINT, SIGTERM}) sigaddset(&held_, number);
    sigprocmask(SIG_BLOCK, &held_, &before_);
  }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals() { sigprocmask(SIG_SETMASK, &before_, nullptr); }

  bool AnyArrived() const {
    sigset_t pending;
    sigpending(&pending);
    sigandset(&pending, &pending, &held_);
    return sigisemptyset(&pending) == 0;
  }

 private:
  sigset_t held_{};
  sigset_t before_{};
};

bool AwaitRoom(int fd) {
  pollfd stream = {.fd = fd, .events = POLLOUT};
  if (poll(&stream, 1, 0) > 0) return true;
  const HeldSignals signals;
  while (poll(&stream, 1, kLookEveryMs) <= 0) {
    const std::optional<Clock::time_point>& limit = TheReaders().limit;
    if (signals.AnyArrived() || (limit && Clock::now() > *limit)) return false;
  }
  return true;
}

}  // namespace

bool PrintNow(std::string_view text, std::FILE* stream) {
  const int fd = fileno(stream);
  std::set<int>& abandoned = TheReaders().abandoned;
  while (!text.empty() && !abandoned.contains(fd)) {
    if (!AwaitRoom(fd)) {
      abandoned.insert(fd);
      break;
    }
    // No more than a pipe with any room takes at once.
    const ssize_t size = write(fd, text.data(), std::min<std::size_t>(text.size(), PIPE_BUF));
    if (size < 0 && errno != EINTR && errno != EAGAIN) return errno != EPIPE;
    text.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  }
  return true;
}

void LimitWaitForReaders(Seconds limit) {
  TheReaders().limit = Clock::now() + std::chrono::duration_cast<Clock::duration>(limit);
}

}  // namespace torchdog
