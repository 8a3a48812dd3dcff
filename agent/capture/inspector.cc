#include "agent/capture/inspector.h"

#include <algorithm>

#include "agent/capture/capturer.h"
#include "common/error.h"

namespace torchdog {
namespace {

// The helper stops starting new work at its budget, and needs a moment to finish.
constexpr Seconds kGrace{1};

// Long enough that indexing the libraries anew costs about a hundredth of a core at most.
Seconds TimeToKeep(Seconds slowest_answer) {
  return std::clamp(100 * slowest_answer, Seconds(3), Seconds(60));
}

pb::Snapshot OnlyGap(const HelperFailure& failure) {
  pb::Snapshot snapshot;
  snapshot.add_gaps(failure.kind == HelperFailure::kDied ? "the process that reads stacks died"
                    : failure.kind == HelperFailure::kLate
                        ? "reading the stacks did not finish in time"
                        : failure.error);
  return snapshot;
}

}  // namespace

int RunInspector() {
  SupervisorLink link("torchdog-stacks");
  Capturer capturer;
  for (pb::CaptureRequest request; link.Receive(request);) {
    if (request.depth() == pb::CaptureRequest::DEPTH_UNSPECIFIED) continue;
    link.Send(capturer.Capture(request, [&] { return link.HasNews(); }));
  }
  return kExitGreen;
}

Inspector::Inspector(EventLoop& loop)
    : loop_(loop),
      call_(loop, kInspectorCommand,
            {.explain = OnlyGap,
             .output = [this](std::string_view bytes) { held_.Read(bytes); },
             .gone = [this] { std::ranges::for_each(held_.Take(), Resume); }}) {}

void Inspector::Capture(pb::CaptureRequest request, Callback done) {
  requests_.emplace_back(std::move(request), std::move(done));
  if (requests_.size() == 1) SendNext();
}

void Inspector::Hurry() { call_.Tell(pb::CaptureRequest()); }

void Inspector::Cancel() {
  if (requests_.empty()) return;
  requests_.clear();
  call_.Dismiss();
}

void Inspector::ReleaseIfIdle() {
  if (!requests_.empty() || !slowest_ || loop_.Now() - answered_at_ < TimeToKeep(*slowest_)) return;
  slowest_.reset();
  call_.Dismiss();
}

void Inspector::SendNext() {
  const pb::CaptureRequest& request = requests_.front().first;
  const Seconds soonest = loop_.Now() + Seconds(request.trace_s());
  call_.Ask(request, Seconds(request.budget_s()) + kGrace, [this, soonest](pb::Snapshot snapshot) {
    answered_at_ = loop_.Now();
    slowest_ = std::max(slowest_.value_or(Seconds(0)), answered_at_ - soonest);
    const Callback done = std::move(requests_.front().second);
    requests_.pop_front();
    if (!requests_.empty()) SendNext();
    done(std::move(snapshot));
  });
}

}  // namespace torchdog
