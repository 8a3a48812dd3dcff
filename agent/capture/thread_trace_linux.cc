#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <algorithm>
#include <climits>
#include <cstddef>
#include <future>
#include <list>
#include <thread>

#include "agent/capture/thread_trace.h"
#include "agent/os/procfs.h"

namespace torchdog {
namespace {

using namespace std::chrono_literals;

constexpr int kSystemCallStop = SIGTRAP | 0x80;
// The first sleep is the one that tracing interrupted. A whole round lies between it and the next.
constexpr int kSleepsOfOneRound = 2;
// Many such calls do not really sleep, so a poller gets longer to show its first file.
constexpr int kMostSleeps = 16;
constexpr int kMostCalls = 2000;
constexpr std::size_t kMostFiles = 16;

bool SetDebugRegister(pid_t tid, std::size_t index, std::uint64_t value) {
  const std::size_t offset = offsetof(user, u_debugreg) + (index * sizeof value);
  return ptrace(PTRACE_POKEUSER, tid, offset, value) == 0;
}

class TracedThread {
 public:
  explicit TracedThread(const TraceTarget& target)
      : tid_(static_cast<pid_t>(target.tid)), breakpoint_(target.return_address) {
    attached_ = ptrace(PTRACE_SEIZE, tid_, nullptr, PTRACE_O_TRACESYSGOOD) == 0 &&
                ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr) == 0;
  }

  bool attached() const { return attached_; }
  const Trace& trace() const { return trace_; }
  Pid tid() const { return static_cast<Pid>(tid_); }

  // It is let go at its next stop.
  void Finish() {
    if (!std::exchange(finishing_, true)) ptrace(PTRACE_INTERRUPT, tid_, nullptr, nullptr);
  }

  // Returns whether the thread had stopped.
  bool Poll() {
    int status = 0;
    const pid_t changed = attached_ ? waitpid(tid_, &status, WNOHANG | __WALL) : 0;
    if (changed == 0) return false;
    attached_ = changed > 0 && WIFSTOPPED(status);
    if (!attached_) return true;

    const long signal = OnStop(status);
    if (finishing_) {
      if (armed_) SetDebugRegister(tid_, 7, 0);
      ptrace(PTRACE_DETACH, tid_, nullptr, signal);
      attached_ = false;
    } else {
      ptrace(breakpoint_ ? PTRACE_CONT : PTRACE_SYSCALL, tid_, nullptr, signal);
    }
    return true;
  }

 private:
  // Returns the signal, if it is the thread's own and must still be delivered.
  int OnStop(int status) {
    const int signal = WSTOPSIG(status);
    if (status >> 16 == PTRACE_EVENT_STOP) {
      finishing_ |= signal != SIGTRAP;  // Job control has stopped it.
      if (breakpoint_ && !armed_ && !finishing_) {
        armed_ = SetDebugRegister(tid_, 0, *breakpoint_) && SetDebugRegister(tid_, 7, 1);
        finishing_ = !armed_;
      }
      return 0;
    }
    if (signal == kSystemCallStop) {
      OnSystemCall();
      return 0;
    }
    siginfo_t info = {};
    ptrace(PTRACE_GETSIGINFO, tid_, nullptr, &info);
    if (signal != SIGTRAP || info.si_code != TRAP_HWBKPT) return signal;
    trace_.returned = finishing_ = true;
    return 0;
  }

  void OnSystemCall() {
    user_regs_struct r = {};
    // On the way in, the kernel has put this in place of the result.
    if (ptrace(PTRACE_GETREGS, tid_, nullptr, &r) != 0 || static_cast<long>(r.rax) != -ENOSYS) {
      return;
    }
    finishing_ |= ++calls_ == kMostCalls;
    switch (r.orig_rax) {
      case SYS_access:
      case SYS_stat:
      case SYS_lstat:
      case SYS_mkdir:
        return Note(PathAt(AT_FDCWD, r.rdi), {});
      case SYS_faccessat:
      case SYS_faccessat2:
      case SYS_newfstatat:
      case SYS_statx:
      case SYS_mkdirat:
        return Note(PathAt(static_cast<int>(r.rdi), r.rsi), {});
      case SYS_openat:
        return Note(PathAt(static_cast<int>(r.rdi), r.rsi), {.opened = (r.rdx & O_EXCL) == 0});
      case SYS_fcntl:
        if (r.rsi != F_SETLK && r.rsi != F_OFD_SETLK) return;
        [[fallthrough]];
      case SYS_flock:
        return Note(FileOf(static_cast<int>(r.rdi)), {.locked = true});
      case SYS_restart_syscall:
      case SYS_nanosleep:
      case SYS_clock_nanosleep:
      case SYS_futex:
      case SYS_poll:
      case SYS_select:
      case SYS_pselect6:
        finishing_ |= ++sleeps_ >= (trace_.files.empty() ? kMostSleeps : kSleepsOfOneRound);
        return;
      default:
        return;
    }
  }

  std::string FileOf(int fd) const {
    return procfs::Link(tid(), fd == AT_FDCWD ? "cwd" : fmt::format("fd/{}", fd));
  }

  std::string PathAt(int folder, Address text) const {
    ProcessMemory memory(tid());
    std::string path;
    while (const char c = path.size() < PATH_MAX ? memory.Get<char>(text++).value_or(0) : '\0') {
      path += c;
    }
    return path.empty() || path.starts_with('/') ? path : FileOf(folder) + "/" + path;
  }

  void Note(const std::string& path, FileUse use) {
    if (path.empty() || trace_.files.size() == kMostFiles) return;
    trace_.files[path].opened |= use.opened;
    trace_.files[path].locked |= use.locked;
  }

  pid_t tid_;
  std::optional<Address> breakpoint_;
  bool attached_ = false;
  bool armed_ = false;
  bool finishing_ = false;
  int calls_ = 0;
  int sleeps_ = 0;
  Trace trace_;
};

void PollUntil(std::list<TracedThread>& threads, const std::function<bool()>& done) {
  std::chrono::microseconds pause = 50us;
  while (std::ranges::any_of(threads, &TracedThread::attached) && !done()) {
    bool any = false;
    for (TracedThread& thread : threads) any |= thread.Poll();
    pause = any ? 50us : std::min<std::chrono::microseconds>(2 * pause, 10ms);
    std::this_thread::sleep_for(pause);
  }
}

std::map<Pid, Trace> TraceInThisThread(std::span<const TraceTarget> targets,
                                       const std::function<bool()>& give_up) {
  std::list<TracedThread> threads(targets.begin(), targets.end());
  PollUntil(threads, [&] {
    return give_up() ||
           std::ranges::any_of(threads, [](const auto& thread) { return thread.trace().returned; });
  });
  for (TracedThread& thread : threads) thread.Finish();
  const auto deadline = std::chrono::steady_clock::now() + 500ms;
  PollUntil(threads, [&] { return std::chrono::steady_clock::now() > deadline; });

  std::map<Pid, Trace> traces;
  for (const TracedThread& thread : threads) traces[thread.tid()] = thread.trace();
  return traces;
}

}  // namespace

std::map<Pid, Trace> TraceThreads(std::span<const TraceTarget> targets,
                                  const std::function<bool()>& give_up) {
  // The kernel detaches from a thread that would not stop when the tracing thread ends. Its
  // breakpoint then stays, which is why the shim ignores those.
  return std::async(std::launch::async, TraceInThisThread, targets, give_up).get();
}

}  // namespace torchdog
