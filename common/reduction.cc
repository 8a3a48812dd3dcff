#include "common/reduction.h"

#include <numeric>

namespace torchdog {

// The shortest tail of the candidates that still fails begins with a culprit. That one is kept, and
// the search goes on among those after it. Tails, because a culprit is more often recent.
Reduction Reduce(std::size_t count, const Trial& trial) {
  std::vector<std::size_t> culprits;
  const auto with_tail = [&](std::size_t first) {
    std::vector<std::size_t> chosen = culprits;
    chosen.resize(culprits.size() + count - first);
    std::iota(chosen.end() - static_cast<std::ptrdiff_t>(count - first), chosen.end(), first);
    return chosen;
  };

  // The tail from `fails` does, with the culprits. The one from `passes` does not.
  for (std::size_t fails = 0; fails < count; ++fails) {
    if (!culprits.empty()) {
      const std::optional<bool> enough = trial(culprits);
      if (!enough) return {with_tail(fails)};
      if (*enough) break;
    }
    for (std::size_t passes = count; passes - fails > 1;) {
      const std::size_t middle = std::midpoint(fails, passes);
      const std::optional<bool> failed = trial(with_tail(middle));
      if (!failed) return {with_tail(fails)};
      (*failed ? fails : passes) = middle;
    }
    culprits.push_back(fails);
  }
  return {culprits, true};
}

}  // namespace torchdog
