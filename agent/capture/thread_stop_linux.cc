#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <future>
#include <set>
#include <thread>

#include "agent/capture/thread_stop.h"
#include "agent/os/file.h"
#include "agent/os/procfs.h"
#include "common/text.h"

namespace torchdog {
namespace {

std::optional<Registers> ReadRegisters(pid_t tid) {
  user_regs_struct r = {};
  if (ptrace(PTRACE_GETREGS, tid, nullptr, &r) != 0) return std::nullopt;
  return Registers{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
                   r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

std::string ExplainFailedAttach(Pid tid) {
  if (errno == ESRCH) return "the thread ended";
  const auto tracer = procfs::Field(procfs::Read(tid, "status"), "TracerPid:").value_or(0);
  return tracer != 0 ? fmt::format("process {} is already tracing it", tracer)
                     : ExplainPtraceDenial();
}

class Tracer {
 public:
  Tracer(std::span<const Pid> tids, Deadline deadline) {
    std::set<Pid> pending;
    for (const Pid tid : tids) {
      const auto id = static_cast<pid_t>(tid);
      if (ptrace(PTRACE_SEIZE, id, nullptr, nullptr) == 0 &&
          ptrace(PTRACE_INTERRUPT, id, nullptr, nullptr) == 0) {
        pending.insert(tid);
      } else {
        threads_.failures[tid] = ExplainFailedAttach(tid);
      }
    }
    for (auto pause = std::chrono::microseconds(50);; pause += pause / 2) {
      std::erase_if(pending, [this](Pid tid) { return Collect(tid); });
      if (pending.empty() || std::chrono::steady_clock::now() > deadline) break;
      std::this_thread::sleep_for(pause);
    }
    for (const Pid tid : pending) threads_.failures[tid] = "the thread did not stop in time";
  }

  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  ~Tracer() {
    for (const auto& [tid, signal] : signal_to_deliver_) {
      ptrace(PTRACE_DETACH, tid, nullptr, signal);
    }
  }

  const StoppedThreads& threads() const { return threads_; }

 private:
  // Returns whether the thread has stopped or ended.
  bool Collect(Pid tid) {
    const auto id = static_cast<pid_t>(tid);
    int status = 0;
    const pid_t changed = waitpid(id, &status, WNOHANG | __WALL);
    if (changed == 0) return false;
    std::optional<Registers> registers;
    if (changed > 0 && WIFSTOPPED(status)) {
      // It may have stopped for a signal of its own rather than for us, and must still get it.
      const bool for_us = status >> 16 == PTRACE_EVENT_STOP;
      signal_to_deliver_[id] = for_us ? 0 : WSTOPSIG(status);
      registers = ReadRegisters(id);
    }
    if (registers) {
      threads_.registers[tid] = *registers;
    } else {
      threads_.failures[tid] = "the thread ended";
    }
    return true;
  }

  StoppedThreads threads_;
  std::map<pid_t, long> signal_to_deliver_;
};

}  // namespace

void WithThreadsStopped(std::span<const Pid> tids, Deadline deadline,
                        const std::function<void(const StoppedThreads&)>& inspect) {
  if (tids.empty()) {
    inspect({});
    return;
  }
  // PTRACE_DETACH works only on a stopped thread, so one that stopped late would stay stopped. The
  // kernel detaches from all of them when the tracing thread ends.
  std::async(std::launch::async, [&] { inspect(Tracer(tids, deadline).threads()); }).get();
}

std::string ExplainPtraceDenial() {
  const std::string scope(Trim(ReadFile("/proc/sys/kernel/yama/ptrace_scope").value_or("0")));
  if (scope == "0") {
    return "ptrace is denied; allow it in the container's seccomp profile, or add "
           "--cap-add=SYS_PTRACE";
  }
  return fmt::format(
      "ptrace is denied (kernel.yama.ptrace_scope is {}); set it to 0, or add --cap-add=SYS_PTRACE",
      scope);
}

}  // namespace torchdog
