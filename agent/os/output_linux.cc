#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <optional>
#include <set>
#include <utility>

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

volatile std::sig_atomic_t asked_to_stop = 0;
void (*next_handler)(int) = nullptr;

void OnStopSignal(int number) {
  asked_to_stop = 1;
  next_handler(number);
}

bool AwaitRoom(int fd) {
  pollfd stream = {.fd = fd, .events = POLLOUT};
  for (int ready = 0; (ready = poll(&stream, 1, kLookEveryMs)) <= 0;) {
    const std::optional<Clock::time_point>& limit = TheReaders().limit;
    if (ready == 0 && (asked_to_stop != 0 || (limit && Clock::now() > *limit))) return false;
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

void StopWaitingForReadersAt(int signal) {
  struct sigaction action = {};
  sigaction(signal, nullptr, &action);
  if (action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL) return;
  next_handler = std::exchange(action.sa_handler, OnStopSignal);
  sigaction(signal, &action, nullptr);
}

void LimitWaitForReaders(Seconds limit) {
  TheReaders().limit = Clock::now() + std::chrono::duration_cast<Clock::duration>(limit);
}

}  // namespace torchdog
