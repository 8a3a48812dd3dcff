#include <sys/resource.h>

#include <csignal>

#include "server/os/process.h"

namespace torchdog {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

void IgnoreWriteSignals() {
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
}

std::uint64_t RaiseFileLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

void HoldStopSignals() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

std::string AwaitStopSignal(Seconds timeout) {
  const auto whole = std::chrono::floor<std::chrono::seconds>(timeout);
  const timespec wait{whole.count(),
                      std::chrono::floor<std::chrono::nanoseconds>(timeout - whole).count()};
  const sigset_t signals = StopSignals();
  const int number = sigtimedwait(&signals, nullptr, &wait);
  return number == SIGTERM ? "SIGTERM" : number == SIGINT ? "SIGINT" : "";
}

}  // namespace torchdog
