#include "agent/watchdog/wait_chain.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace torchdog {
namespace {

using Incident = pb::Incident;

// How much a thread looks like the end of the chain, from least to most.
enum class Suspicion {
  kResting,
  kPassingOn,  // It waits for another thread that was found.
  kOpaque,     // Nothing in its stack says what it is for.
  kWaitingForInput,
  kInCollective,
  kBlocked,
  kSpinning,
  kFrozen,
  kOnGpu,
};

bool WaitsOnPipe(const pb::Wait& wait) {
  return !wait.pids().empty() || std::ranges::any_of(wait.files(), [](const std::string& file) {
    return file.starts_with("pipe:");
  });
}

Incident::Cause CauseOf(const FrameRules& rules, const pb::Thread& thread, bool polling) {
  if (thread.state() == pb::Thread::STATE_STOPPED) return Incident::CAUSE_STOPPED;
  if (const auto waiting = rules.FindWaiting(thread)) {
    if (waiting->role == FrameRole::kGpuWait) return Incident::CAUSE_GPU_WAIT;
    if (waiting->role == FrameRole::kCollective) return Incident::CAUSE_COLLECTIVE;
    return Incident::CAUSE_UNSPECIFIED;
  }
  if (thread.state() == pb::Thread::STATE_UNINTERRUPTIBLE) return Incident::CAUSE_UNINTERRUPTIBLE;
  const pb::Wait& wait = thread.wait();
  if (wait.kind() == pb::Wait::KIND_FILE_LOCK ||
      std::ranges::any_of(thread.awaited_files(), &pb::AwaitedFile::lock)) {
    return Incident::CAUSE_LOCK_FILE;
  }
  if (polling) return Incident::CAUSE_POLLING;
  if (thread.state() == pb::Thread::STATE_RUNNING) return Incident::CAUSE_SPIN;
  switch (wait.kind()) {
    case pb::Wait::KIND_LOCK:
      return wait.untimed() ? Incident::CAUSE_DEADLOCK : Incident::CAUSE_SLEEP;
    case pb::Wait::KIND_CHILD:
      return Incident::CAUSE_CHILD;
    case pb::Wait::KIND_IO:
      if (WaitsOnPipe(wait)) return Incident::CAUSE_PIPE;
      // An event loop with nothing scheduled listens only to itself.
      return wait.untimed() && wait.internal() ? Incident::CAUSE_DEADLOCK : Incident::CAUSE_IO;
    case pb::Wait::KIND_SLEEP:
    case pb::Wait::KIND_SIGNAL:
      return Incident::CAUSE_SLEEP;
    default:
      return Incident::CAUSE_UNSPECIFIED;
  }
}

// Searches breadth first, so each thread is reached by its shortest chain.
class Search {
 public:
  Search(const FrameRules& rules, const pb::Snapshot& snapshot, const Circumstances& circumstances)
      : rules_(rules), snapshot_(snapshot), circumstances_(circumstances) {}

  WaitChain Run() {
    const auto& processes = snapshot_.processes();
    if (processes.empty()) return {};
    const auto main = std::ranges::find(processes, circumstances_.main, &pb::Process::pid);
    ReachProcess(main == processes.end() ? processes[0] : *main, 0);
    for (std::size_t i = 0; i < nodes_.size(); ++i) Expand(i);
    if (nodes_.empty()) return {};

    WaitChain chain;
    for (const Node& node : nodes_) chain.reached.push_back(node.waiter);
    for (std::size_t i = Culprit();; i = nodes_[i].from) {
      chain.path.insert(chain.path.begin(), nodes_[i].waiter);
      if (i == 0) return chain;
    }
  }

 private:
  struct Node {
    Waiter waiter;
    std::size_t from = 0;
    int depth = 0;
    bool passes_on = false;
  };

  Waiter Describe(const pb::Process& process, const pb::Thread& thread) const {
    return {&process, &thread,
            CauseOf(rules_, thread, circumstances_.polling.contains(thread.tid()))};
  }

  bool Reach(const Waiter& waiter, std::size_t from) {
    if (!seen_.insert(waiter.thread->tid()).second) return false;
    nodes_.push_back({waiter, from, nodes_.empty() ? 0 : nodes_[from].depth + 1});
    return true;
  }

  bool ReachProcess(const pb::Process& process, std::size_t from) {
    return !process.threads().empty() && Reach(Describe(process, process.threads(0)), from);
  }

  bool IsOrphan(const pb::Process& process) const {
    return std::ranges::count(snapshot_.processes(), process.parent(), &pb::Process::pid) == 0;
  }

  void Expand(std::size_t index) {
    const auto [process, thread, cause] = nodes_[index].waiter;
    if (SuspicionOf(nodes_[index]) >= Suspicion::kFrozen) return;
    const bool joining = rules_.IsIn(FrameRole::kJoin, *thread);
    bool passes_on = false;

    // The kernel knows who can end some waits. For the others, the test's own children are
    // suspects.
    for (const pb::Process& other : snapshot_.processes()) {
      const bool linked = std::ranges::count(thread->wait().pids(), other.pid()) > 0;
      const bool child = other.parent() == process->pid() || (index == 0 && IsOrphan(other));
      const bool young = Seconds(other.age_s()) <= circumstances_.elapsed;
      if (linked || (child && thread->wait().pids().empty() && (young || joining))) {
        passes_on |= ReachProcess(other, index) && (linked || joining);
      }
    }
    for (const pb::Thread& other : process->threads()) {
      const Waiter waiter = Describe(*process, other);
      const bool young = Seconds(other.age_s()) <= circumstances_.elapsed;
      const bool may_hold_lock = thread->wait().kind() == pb::Wait::KIND_LOCK && (young || joining);
      if (waiter.cause == Incident::CAUSE_GPU_WAIT || waiter.cause == Incident::CAUSE_SPIN ||
          (may_hold_lock && cause != Incident::CAUSE_COLLECTIVE)) {
        passes_on |= Reach(waiter, index) && joining;
      }
    }
    nodes_[index].passes_on = passes_on;
  }

  Suspicion SuspicionOf(const Node& node) const {
    const pb::Thread& thread = *node.waiter.thread;
    switch (node.waiter.cause) {
      case Incident::CAUSE_GPU_WAIT:
        return Suspicion::kOnGpu;
      case Incident::CAUSE_STOPPED:
      case Incident::CAUSE_UNINTERRUPTIBLE:
        return Suspicion::kFrozen;
      case Incident::CAUSE_SPIN:
        return Suspicion::kSpinning;
      case Incident::CAUSE_COLLECTIVE:
        return Suspicion::kInCollective;
      default:
        break;
    }
    if (node.passes_on) return Suspicion::kPassingOn;
    const bool is_first = &node == nodes_.data();
    if (!is_first && (rules_.IsIn(FrameRole::kResting, thread) || rules_.FindWaiting(thread))) {
      return Suspicion::kResting;
    }
    // A native library's pool of idle threads looks just like threads that are blocked.
    const bool main_thread = thread.tid() == node.waiter.process->pid();
    const bool has_purpose = std::ranges::any_of(thread.frames(), [&](const pb::Frame& frame) {
      return frame.kind() == pb::Frame::KIND_PYTHON && rules_.IsMeaningful(frame);
    });
    if (!has_purpose) return main_thread ? Suspicion::kOpaque : Suspicion::kResting;
    const bool for_input =
        node.waiter.cause == Incident::CAUSE_POLLING ||
        (thread.wait().kind() == pb::Wait::KIND_IO && !thread.wait().call().starts_with("write"));
    return for_input ? Suspicion::kWaitingForInput : Suspicion::kBlocked;
  }

  // The most suspect; then the odd one out among ranks; then the nearest. The name settles a tie
  // the same way each time, whatever order the threads started in.
  std::size_t Culprit() const {
    std::vector<std::string> functions;
    std::map<std::pair<int, std::string>, int> company;
    for (const Node& node : nodes_) {
      functions.push_back(FunctionOf(rules_, *node.waiter.thread));
      ++company[{node.depth, functions.back()}];
    }
    const auto key = [&](std::size_t i) {
      const Node& node = nodes_[i];
      return std::tuple(-static_cast<int>(SuspicionOf(node)), node.depth,
                        company.at({node.depth, functions[i]}), functions[i]);
    };
    std::size_t best = 0;
    for (std::size_t i = 1; i < nodes_.size(); ++i) {
      if (key(i) < key(best)) best = i;
    }
    return best;
  }

  const FrameRules& rules_;
  const pb::Snapshot& snapshot_;
  const Circumstances& circumstances_;
  std::vector<Node> nodes_;
  std::set<std::uint32_t> seen_;
};

}  // namespace

WaitChain FollowWaits(const FrameRules& rules, const pb::Snapshot& snapshot,
                      const Circumstances& circumstances) {
  return Search(rules, snapshot, circumstances).Run();
}

std::string FunctionOf(const FrameRules& rules, const pb::Thread& thread) {
  const auto waiting = rules.FindWaiting(thread);
  for (int i = waiting ? waiting->frame : 0; i < thread.frames_size(); ++i) {
    const pb::Frame& frame = thread.frames(i);
    if (rules.IsMeaningful(frame) && frame.function() != "??") return frame.function();
  }
  return "";
}

}  // namespace torchdog
