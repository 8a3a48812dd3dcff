#include "agent/import/silence.h"

#include <algorithm>

namespace torchdog::importer {
namespace {

// GitHub takes up to 10 s to kill a step, and pytest then prints its report.
constexpr double kLastWordsS = 120;
constexpr double kLeastSilenceS = 5 * 60;
// run_test.py gives each process 30 minutes.
constexpr double kLeastBufferedSilenceS = 35 * 60;
constexpr double kMostMarginS = 20 * 60;

}  // namespace

void Silence::Hear(UnixTime time) {
  if (time == 0) return;
  const double pause_s = now_ == 0 ? 0 : std::max(time - now_, 0.0);
  // A stray line near the end does not undo hours of silence.
  if (pause_s >= pause_s_ || time - pause_end_ > std::max(kLastWordsS, pause_s_ / 10)) {
    pause_s_ = pause_s;
    pause_end_ = time;
  }
  last_pause_s_ = pause_s;
  now_ = time;
}

void Silence::Progress() {
  longest_healthy_s_ = std::max(longest_healthy_s_, pause_s_);
  pause_s_ = 0;
}

bool Silence::IsTooLong(bool buffered) const {
  const double usual_s = std::max(buffered ? kLeastBufferedSilenceS : kLeastSilenceS,
                                  longest_healthy_s_ + std::min(longest_healthy_s_, kMostMarginS));
  return pause_s_ > 0 && pause_s_ >= (limit_ ? limit_->count() : usual_s);
}

}  // namespace torchdog::importer
