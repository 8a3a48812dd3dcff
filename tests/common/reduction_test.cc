#include "common/reduction.h"

#include <gmock/gmock.h>

#include <algorithm>

namespace torchdog {
namespace {

using Indices = std::vector<std::size_t>;

TEST(Reduce, FindsEverySetOfCulprits) {
  constexpr std::size_t kCount = 7;
  for (unsigned mask = 1; mask < 1U << kCount; ++mask) {
    Indices culprits;
    for (std::size_t i = 0; i < kCount; ++i) {
      if ((mask >> i & 1) != 0) culprits.push_back(i);
    }
    const Reduction result = Reduce(
        kCount, [&](const Indices& tried) { return std::ranges::includes(tried, culprits); });
    EXPECT_EQ(result.kept, culprits);
    EXPECT_TRUE(result.finished);
  }
}

TEST(Reduce, OneCulpritAmongThousandsTakesFewTrials) {
  int trials = 0;
  const Reduction result = Reduce(40'000, [&](const Indices& tried) {
    ++trials;
    return std::ranges::binary_search(tried, 1234U);
  });
  EXPECT_EQ(result.kept, Indices{1234});
  EXPECT_LE(trials, 17);
}

TEST(Reduce, WhenCutShortKeepsASetThatFailed) {
  const Indices culprits = {10, 40};
  for (int allowed = 0; allowed < 10; ++allowed) {
    int left = allowed;
    const Reduction result = Reduce(64, [&](const Indices& tried) -> std::optional<bool> {
      if (left-- == 0) return std::nullopt;
      return std::ranges::includes(tried, culprits);
    });
    EXPECT_FALSE(result.finished);
    EXPECT_THAT(result.kept, testing::IsSupersetOf(culprits));
  }
}

}  // namespace
}  // namespace torchdog
