#include "agent/capture/stack.h"

#include <algorithm>

namespace torchdog {
namespace {

constexpr std::size_t kFramesAtEachEnd = 192;

bool SamePlace(const pb::Frame& a, const pb::Frame& b) {
  return a.offset() == b.offset() && a.line() == b.line() && a.function() == b.function() &&
         a.file() == b.file() && a.module() == b.module();
}

std::uint32_t Depth(const pb::Frame& frame) { return std::max(1U, frame.count()); }

}  // namespace

void StackBuilder::Add(PlacedFrame next) {
  if (!frames_.empty() && SamePlace(frames_.back().frame, next.frame)) {
    frames_.back().frame.set_count(Depth(frames_.back().frame) + 1);
    return;
  }
  frames_.push_back(std::move(next));
  if (frames_.size() > 4 * kFramesAtEachEnd) CutMiddle();
}

Stack StackBuilder::Take() && {
  if (frames_.size() > (2 * kFramesAtEachEnd) + 1) CutMiddle();
  return std::move(frames_);
}

void StackBuilder::CutMiddle() {
  const auto first = frames_.begin() + kFramesAtEachEnd;
  const auto last = frames_.end() - kFramesAtEachEnd;
  pb::Frame omitted;
  omitted.set_kind(pb::Frame::KIND_OMITTED);
  omitted.set_function("...");
  for (auto cut = first; cut != last; ++cut) omitted.set_count(omitted.count() + Depth(cut->frame));
  first->frame = omitted;
  frames_.erase(first + 1, last);
}

void MergeStacks(Stack native, Stack python, pb::Thread& thread) {
  auto pending = python.begin();
  const auto add_python_until = [&](Stack::iterator end) {
    for (; pending != end; ++pending) *thread.add_frames() = std::move(pending->frame);
  };
  for (std::size_t i = 0; i < native.size(); ++i) {
    const Address low = native[i].stack;
    const Address high = i + 1 < native.size() ? native[i + 1].stack : low;
    const auto last_inside = std::find_if(
        python.rbegin(), std::reverse_iterator(pending),
        [&](const PlacedFrame& f) { return f.stack != 0 && low <= f.stack && f.stack < high; });
    add_python_until(last_inside.base());
    // Above the first Python frame, the interpreter's own frames show what it is blocked in.
    if (!native[i].frame.interpreter() || pending == python.begin()) {
      *thread.add_frames() = std::move(native[i].frame);
    }
  }
  add_python_until(python.end());
}

}  // namespace torchdog
