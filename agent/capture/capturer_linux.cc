#include <algorithm>
#include <map>

#include "agent/capture/awaited_files.h"
#include "agent/capture/capturer.h"
#include "agent/capture/process_capture.h"
#include "agent/capture/wait_links.h"

namespace torchdog {
namespace {

constexpr std::size_t kMostCachedFiles = 256;

Deadline After(double seconds) {
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<Deadline::duration>(Seconds(seconds));
}

std::vector<Pid> Subjects(const pb::CaptureRequest& request) {
  if (request.adopter() != 0) return Family(request.root(), request.adopter());
  std::vector<Pid> pids = Descendants(request.root());
  if (request.with_root()) pids.insert(pids.begin(), request.root());
  // `torchdog dump` can be asked about the shell that runs it.
  const std::vector<Pid> ancestors = Ancestors(OwnPid());
  std::erase_if(pids, [&](Pid pid) {
    return pid == OwnPid() || (!ancestors.empty() && pid == ancestors.front());
  });
  return pids;
}

}  // namespace

struct Capturer::Impl {
  std::map<Pid, Trace> TraceSuspects(const pb::CaptureRequest& request,
                                     const std::function<bool()>& hurried) {
    std::vector<TraceTarget> targets;
    for (const pb::CaptureRequest::Suspect& suspect : request.suspects()) {
      const auto known = processes.find(suspect.pid());
      if (!suspect.has_caller()) {
        targets.push_back({suspect.tid()});
      } else if (known != processes.end()) {
        const std::optional<Address> address = known->second.native.ReturnAddress(suspect.caller());
        if (address) targets.push_back({suspect.tid(), address});
      }
    }
    if (targets.empty()) return {};
    const Deadline end = After(request.trace_s());
    return TraceThreads(targets,
                        [&] { return hurried() || std::chrono::steady_clock::now() > end; });
  }

  SymbolCache symbols;
  std::map<Pid, KnownProcess> processes;
};

Capturer::Capturer() : impl_(std::make_unique<Impl>()) {}
Capturer::~Capturer() = default;

pb::Snapshot Capturer::Capture(const pb::CaptureRequest& request,
                               const std::function<bool()>& hurried) {
  const Deadline deadline = After(request.budget_s());
  const std::map<Pid, Trace> traces = impl_->TraceSuspects(request, hurried);
  const std::vector<Pid> pids = Subjects(request);
  std::erase_if(impl_->processes,
                [&](const auto& known) { return std::ranges::count(pids, known.first) == 0; });
  if (impl_->symbols.size() > kMostCachedFiles) impl_->symbols.clear();

  // The process that crashed gets first call on the budget.
  std::vector<Pid> by_urgency = pids;
  std::ranges::stable_partition(by_urgency, [&](Pid pid) { return pid == request.held().pid(); });
  std::map<Pid, std::optional<pb::Process>> captured;
  for (const Pid pid : by_urgency) {
    KnownProcess& known = impl_->processes.try_emplace(pid, pid, impl_->symbols).first->second;
    captured[pid] = CaptureProcess(pid, known, request, deadline);
  }

  pb::Snapshot snapshot;
  for (const Pid pid : pids) {
    if (auto& process = captured[pid]) *snapshot.add_processes() = std::move(*process);
  }
  LinkWaits(snapshot);
  if (request.trace_s() > 0) DescribeAwaitedFiles(traces, snapshot);
  for (pb::Process& process : *snapshot.mutable_processes()) {
    for (pb::Thread& thread : *process.mutable_threads()) {
      thread.set_call_returned(traces.contains(thread.tid()) && traces.at(thread.tid()).returned);
    }
  }
  return snapshot;
}

}  // namespace torchdog
