#include "common/split.h"

#include <gtest/gtest.h>

namespace torchdog {
namespace {

// One letter for each test, naming its class. Returns how many tests stay, or -1 for no cut.
int Kept(std::string_view classes, double each, double owner_delay = 0, double helper_delay = 0) {
  std::vector<SplitTest> tests;
  tests.reserve(classes.size());
  for (std::size_t i = 0; i < classes.size(); ++i) {
    tests.push_back({Seconds(each), i > 0 && classes[i] == classes[i - 1]});
  }
  const auto cut = ChooseCut(tests, Seconds(owner_delay), Seconds(helper_delay));
  return cut ? static_cast<int>(cut->keep) : -1;
}

TEST(Split, EndsBothWorkersTogether) {
  EXPECT_EQ(Kept("abcdefgh", 1), 4);
  EXPECT_EQ(Kept("abcdefgh", 1, 0, 4), 6);
  EXPECT_EQ(Kept("abcdefgh", 1, 4, 0), 2);
  EXPECT_EQ(Kept("abcdefgh", 1, 100, 0), 0);
}

TEST(Split, DoesNotCutForNothing) {
  EXPECT_EQ(Kept("", 1), -1);
  EXPECT_EQ(Kept("a", 100), -1);
  EXPECT_EQ(Kept("abcd", 0.1), -1);
  EXPECT_EQ(Kept("abcd", 1, 0, 4), -1);
}

TEST(Split, PrefersToCutBetweenClasses) {
  EXPECT_EQ(Kept("aaaaabbb", 10), 5);
  EXPECT_EQ(Kept("aaaaaaab", 0.3), 7);
  EXPECT_EQ(Kept("aaaaaaaa", 0.3), -1);
}

TEST(Split, CutsAClassThatWouldHoldUpTheRun) {
  EXPECT_EQ(Kept("aaaaaaaa", 10), 4);
  EXPECT_EQ(Kept("aaaaaaab", 10), 4);
}

}  // namespace
}  // namespace torchdog
