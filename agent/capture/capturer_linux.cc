#include <algorithm>
#include <map>

#include "agent/capture/capturer.h"
#include "agent/capture/process_capture.h"
#include "agent/capture/system_call.h"

namespace torchdog {
namespace {

constexpr std::size_t kMostCachedFiles = 256;

}  // namespace

struct Capturer::Impl {
  SymbolCache symbols;
  std::map<Pid, KnownProcess> processes;
};

Capturer::Capturer() : impl_(std::make_unique<Impl>()) {}
Capturer::~Capturer() = default;

pb::Snapshot Capturer::Capture(const pb::CaptureRequest& request) {
  const Deadline deadline =
      std::chrono::steady_clock::now() +
      std::chrono::duration_cast<Deadline::duration>(Seconds(request.budget_s()));
  std::vector<Pid> pids = Descendants(request.root());
  if (request.with_root()) pids.insert(pids.begin(), request.root());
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
  return snapshot;
}

}  // namespace torchdog
