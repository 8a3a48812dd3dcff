#include "agent/accuracy/flakiness.h"

#include <gtest/gtest.h>

namespace torchdog::accuracy {
namespace {

// A character for each night, of which the last is today: 'F' and 'O' are two kinds of failure, and
// a digit is a pass with so many graph breaks. A pass with none is expected.
Recent WeighNights(std::string_view nights) {
  std::vector<Score> scores;
  for (const char night : nights) {
    scores.push_back(night == 'F'   ? Score{"fail_accuracy"}
                     : night == 'O' ? Score{"OOM"}
                                    : Score{"pass", night - '0'});
  }
  const Model model{.actual = scores.back(), .expected = Score{"pass", 0}};
  return Weigh(model, std::span(scores).first(scores.size() - 1));
}

TEST(ModelFlakiness, AResultThatComesAndGoesIsFlaky) {
  for (const char* nights : {"0F0F", "0FF0000F", "0F0FF", "F0F0F", "0202", "02F0F2"}) {
    EXPECT_TRUE(WeighNights(nights).flaky) << nights;
  }
  EXPECT_EQ(WeighNights("00F00FF0F"),
            (Recent{.runs = 9, .like_today = 4, .in_a_row = 1, .flips = 5, .flaky = true}));
}

TEST(ModelFlakiness, AFailureThatIsNewOrSteadyIsNot) {
  for (const char* nights : {"F", "000F", "000FF", "FF00F", "0FFF00F", "0F0F0FFF"}) {
    EXPECT_FALSE(WeighNights(nights).flaky) << nights;
  }
}

TEST(ModelFlakiness, OneKindOfFlakeExcusesNoOther) {
  for (const char* nights : {"0F0F0O", "0F0F02", "02020F", "020209"}) {
    EXPECT_FALSE(WeighNights(nights).flaky) << nights;
  }
}

TEST(ModelFlakiness, OldFlakesAreForgotten) {
  EXPECT_TRUE(WeighNights("0F" + std::string(17, '0') + "F").flaky);
  EXPECT_FALSE(WeighNights("0F" + std::string(18, '0') + "F").flaky);
}

// Each result's graph breaks are its number, from 1, so that their order can be seen.
class ModelHistory : public testing::Test {
 protected:
  void Store(const std::string& run, const Labels& labels) {
    pb::Result& result = results_.emplace_back();
    result.set_run(run);
    result.set_cell(std::ssize(results_));
    result.set_message(MessageOf({.actual = Score{"pass", results_.size()}}));
    result.mutable_labels()->insert(labels.begin(), labels.end());
  }

  std::string Before(const std::string& run, const Labels& labels) const {
    std::string numbers;
    for (const Score& score : ScoresBefore(results_, run, labels)) {
      numbers += std::to_string(score.graph_breaks.value());
    }
    return numbers;
  }

 private:
  std::vector<pb::Result> results_;
};

TEST_F(ModelHistory, IsOfOneLine) {
  Store("a", {{"arch", "gfx942"}, {"runner", "x"}});
  Store("a", {{"arch", "gfx950"}});
  Store("b", {{"arch", "gfx942"}, {"python", "3.9"}});
  Store("c", {{"arch", "gfx942"}, {"runner", "y"}});
  EXPECT_EQ(Before("d", {{"arch", "gfx942"}, {"runner", "z"}}), "14");
}

TEST_F(ModelHistory, IsInTheOrderOfNightlies) {
  Store("a", {{"rocm", "7.14.0a20260603"}});
  Store("b", {{"rocm", "7.14.0a20260609"}});
  Store("c", {{"rocm", "7.9.0a20260101"}});
  Store("d", {{"rocm", "7.14.0a20260601"}});
  EXPECT_EQ(Before("e", {{"rocm", "7.14.0a20260605"}}), "341");
}

TEST_F(ModelHistory, KeepsReleasesApartAndCommitsAsTheyCame) {
  for (const std::string commit : {"f00d", "beef"}) {
    for (const char* rocm : {"7.1", "7.2"}) {
      Store(commit, {{"torch", "2.11.0a0+git" + commit}, {"rocm", rocm}});
    }
  }
  EXPECT_EQ(Before("abba", {{"torch", "2.11.0a0+gitabba"}, {"rocm", "7.1"}}), "13");
  EXPECT_EQ(Before("abba", {{"torch", "2.11.0a0+gitabba"}, {"rocm", "7.2"}}), "1324");
}

TEST_F(ModelHistory, IsTheSameWhenARunIsRepeated) {
  for (const char* run : {"a", "a", "b", "c", "b"}) Store(run, {});
  EXPECT_EQ(Before("b", {}), "1");
  EXPECT_EQ(Before("d", {}), "134");
}

}  // namespace
}  // namespace torchdog::accuracy
