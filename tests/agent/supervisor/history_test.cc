#include "agent/supervisor/history.h"

#include <gtest/gtest.h>

#include "proto/history.pb.h"
#include "tests/support/scoped.h"
#include "tests/support/story.h"

namespace torchdog {
namespace {

class HistoryTest : public testing::Test {
 protected:
  static History Open(std::map<std::string, std::string> labels = {}) {
    labels.insert({{"arch", "gfx1151"}, {"torch", "2.10"}});
    return {"/suite", labels};
  }

  static void Remember(const std::string& test, pb::Outcome outcome, double seconds,
                       History history = Open()) {
    Story story;
    story.StartWith({test});
    story.Try(test, outcome, seconds);
    history.Save(story.Fold());
  }

  Path OnlyFile() const {
    return std::filesystem::directory_iterator(cache_.path() / "torchdog/history")->path();
  }

  void AgeBy(std::uint32_t days) const {
    pb::History history;
    ASSERT_TRUE(history.ParseFromString(ReadFile(OnlyFile()).value_or("")));
    for (auto& day : *history.mutable_files()->at("a.py").mutable_longest_pass_days()) day -= days;
    WriteFile(OnlyFile(), history.SerializeAsString());
  }

  ScopedFolder cache_;
  ScopedVariable variable_{"XDG_CACHE_HOME", cache_.path()};
};

TEST_F(HistoryTest, EstimatesFromTheLastTryAndBoundsByTheLongestPass) {
  Remember("a.py::x", pb::OUTCOME_PASSED, 4);
  Remember("a.py::x", pb::OUTCOME_HUNG, 120);
  Remember("a.py::x", pb::OUTCOME_PASSED, 2);
  Remember("a.py::x", pb::OUTCOME_NOT_RUN, 0);
  Remember("a.py::y", pb::OUTCOME_SKIPPED, 1);
  const History history = Open();
  EXPECT_EQ(history.Estimate("a.py::x"), Seconds(2));
  EXPECT_EQ(history.LongestPass("a.py::x"), Seconds(4));
  EXPECT_EQ(history.LongestPass("a.py::y"), std::nullopt);
  EXPECT_EQ(history.FileEstimate("a.py"), Seconds(3));
  EXPECT_EQ(history.Estimate("a.py::new"), std::nullopt);
  EXPECT_EQ(history.FileEstimate("new.py"), std::nullopt);
}

TEST_F(HistoryTest, IsSharedBetweenVersionsButNotBetweenMachines) {
  Remember("a.py::x", pb::OUTCOME_PASSED, 4);
  for (const char* label : {"torch", "rocm", "runner"}) {
    EXPECT_EQ(Open({{label, "other"}}).LongestPass("a.py::x"), Seconds(4)) << label;
  }
  for (const char* label : {"arch", "os", "config"}) {
    EXPECT_EQ(Open({{label, "other"}}).LongestPass("a.py::x"), std::nullopt) << label;
  }
}

TEST_F(HistoryTest, KeepsWhatAnotherRunSavedMeanwhile) {
  const History opened_earlier = Open();
  Remember("a.py::x", pb::OUTCOME_PASSED, 1);
  Remember("a.py::y", pb::OUTCOME_PASSED, 2, opened_earlier);
  EXPECT_EQ(Open().FileEstimate("a.py"), Seconds(3));
}

TEST_F(HistoryTest, AnOldPassFadesAndThenExpires) {
  Remember("a.py::x", pb::OUTCOME_PASSED, 8);
  AgeBy(20);
  Remember("a.py::x", pb::OUTCOME_PASSED, 1);
  EXPECT_EQ(Open().LongestPass("a.py::x"), Seconds(4));
  AgeBy(31);
  EXPECT_EQ(Open().LongestPass("a.py::x"), std::nullopt);
}

TEST_F(HistoryTest, ADamagedFileIsReplaced) {
  Remember("a.py::x", pb::OUTCOME_PASSED, 8);
  WriteFile(OnlyFile(), "\x0a\x7f rubbish");
  EXPECT_EQ(Open().Estimate("a.py::x"), std::nullopt);
  Remember("a.py::x", pb::OUTCOME_PASSED, 1);
  EXPECT_EQ(Open().LongestPass("a.py::x"), Seconds(1));
}

}  // namespace
}  // namespace torchdog
