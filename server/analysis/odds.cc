#include "server/analysis/odds.h"

#include <cmath>
#include <numbers>
#include <vector>

namespace torchdog {
namespace {

// std::lgamma writes a global, and this is called from several threads.
double LogFactorial(std::size_t count) {
  static const std::vector<double> kSmall = [] {
    std::vector<double> sums(4096, 0);
    for (std::size_t i = 2; i < sums.size(); ++i) {
      sums[i] = sums[i - 1] + std::log(static_cast<double>(i));
    }
    return sums;
  }();
  if (count < kSmall.size()) return kSmall[count];
  const auto n = static_cast<double>(count);
  return (n * std::log(n)) - n + (std::log(2 * std::numbers::pi * n) / 2);  // Stirling's formula.
}

}  // namespace

double LogOddsAtAnyRate(Tally tally) {
  return LogFactorial(tally.bad) + LogFactorial(tally.good) - LogFactorial(tally.total() + 1);
}

}  // namespace torchdog
