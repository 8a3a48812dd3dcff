#include "common/split.h"

#include <algorithm>

namespace torchdog {
namespace {

constexpr Seconds kLeastGain{0.25};
// A class's set-up would run twice, and its tests may lean on each other.
constexpr Seconds kLeastGainInsideClass{2};

}  // namespace

std::optional<Cut> ChooseCut(std::span<const SplitTest> tests, Seconds owner_delay,
                             Seconds helper_delay) {
  Seconds total{0};
  for (const SplitTest& test : tests) total += test.estimate;

  Cut between_classes{0, Seconds(0)};
  Cut anywhere{0, Seconds(0)};
  Seconds kept{0};
  for (std::size_t keep = 0; keep < tests.size(); kept += tests[keep++].estimate) {
    const Seconds end = std::max(owner_delay + kept, helper_delay + total - kept);
    const Cut cut{keep, owner_delay + total - end};
    if (cut.gain > anywhere.gain) anywhere = cut;
    if (cut.gain > between_classes.gain && !tests[keep].continues_class) between_classes = cut;
  }
  // A poor cut between classes would only bring the helper back for a worse one.
  if (between_classes.gain >= std::max(kLeastGain, anywhere.gain / 2)) return between_classes;
  if (anywhere.gain >= kLeastGainInsideClass) return anywhere;
  if (between_classes.gain >= kLeastGain) return between_classes;
  return std::nullopt;
}

}  // namespace torchdog
