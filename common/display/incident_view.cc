#include "common/display/incident_view.h"

#include <algorithm>
#include <utility>

namespace torchdog {
namespace {

// Of the system library's frames on top, only the one that was called says anything: "abort".
void WeighFrames(const pb::Thread& thread, const FrameRules& rules, pb::IncidentView::Thread& to) {
  using View = pb::IncidentView;
  bool on_top = true;
  int called = -1;
  for (const pb::Frame& frame : thread.frames()) {
    View::Weight weight = View::WEIGHT_NOISE;
    if (frame.kind() == pb::Frame::KIND_OMITTED) {
      weight = View::WEIGHT_MINOR;
    } else if (frame.interpreter() || rules.Is(FrameRole::kHarness, frame)) {
      on_top = false;
    } else if (const bool meaningful = rules.IsMeaningful(frame); meaningful || IsPython(frame)) {
      on_top = false;
      weight = meaningful ? View::WEIGHT_MEANINGFUL : View::WEIGHT_MINOR;
    } else if (on_top && frame.function() != "??") {
      called = to.weights_size();
    }
    to.add_weights(weight);
  }
  if (called >= 0) to.set_weights(called, View::WEIGHT_MINOR);
}

}  // namespace

pb::IncidentView ViewOf(pb::Incident incident, const FrameRules& rules) {
  pb::IncidentView view;
  for (const pb::Process& process : incident.snapshot().processes()) {
    for (const pb::Thread& thread : process.threads()) {
      pb::IncidentView::Thread& seen = *view.add_threads();
      seen.set_tid(thread.tid());
      seen.set_resting(std::ranges::none_of(thread.frames(), IsPython) ||
                       rules.IsIn(FrameRole::kResting, thread) ||
                       rules.IsHarnessThread(process, thread));
      WeighFrames(thread, rules, seen);
    }
  }
  *view.mutable_incident() = std::move(incident);
  return view;
}

}  // namespace torchdog
