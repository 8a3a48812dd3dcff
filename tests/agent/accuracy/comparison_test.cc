#include "agent/accuracy/comparison.h"

#include <gtest/gtest.h>

#include "common/signature.h"

namespace torchdog::accuracy {
namespace {

std::vector<ModelRow> RowsOf(const std::string& lines) {
  return ParseResults("name,accuracy,graph_breaks\n" + lines + "\n", "f").rows;
}

Model Only(const std::string& actual, const std::string& expected) {
  return Compare(RowsOf(actual), RowsOf(expected)).at(0);
}

TEST(AccuracyComparison, JudgesEachModel) {
  struct Case {
    const char* actual;
    const char* expected;
    Finding finding;
    pb::Outcome outcome;
    pb::Outcome if_strict = outcome;
  };
  using enum Finding;
  const std::vector<Case> cases = {
      {"m,pass,2", "m,pass,2", kAsExpected, pb::OUTCOME_PASSED},
      {"m,pass,", "m,pass,2", kAsExpected, pb::OUTCOME_PASSED},
      {"m,OOM,0", "m,OOM,0", kAsExpected, pb::OUTCOME_XFAILED},
      {"m,pass_due_to_skip,0", "m,pass_due_to_skip,0", kAsExpected, pb::OUTCOME_SKIPPED},
      {"m,fail_to_run,0", "m,pass,2", kFail, pb::OUTCOME_FAILED},
      {"m,pass_due_to_skip,2", "m,pass,2", kFail, pb::OUTCOME_FAILED},
      {"m,timeout,0", "m,OOM,0", kFail, pb::OUTCOME_FAILED},
      {"m,pass,9", "m,OOM,0", kImproved, pb::OUTCOME_XPASSED, pb::OUTCOME_FAILED},
      {"m,pass,10", "m,pass,9", kMoreGraphBreaks, pb::OUTCOME_FAILED},
      {"m,pass,1", "m,pass,2", kFewerGraphBreaks, pb::OUTCOME_PASSED, pb::OUTCOME_FAILED},
      {"", "m,pass,2", kMissing, pb::OUTCOME_NOT_RUN},
      {"m,pass,2", "", kNew, pb::OUTCOME_PASSED, pb::OUTCOME_FAILED},
      {"m,OOM,0", "", kNew, pb::OUTCOME_FAILED},
      {"m,,0", "m,pass,0", kNoStatus, pb::OUTCOME_ERROR},
      {"m,pass,0\nm,OOM,0", "m,pass,0", kDuplicate, pb::OUTCOME_ERROR},
      {"m,pass,0", "m,pass,0\nm,OOM,0", kDuplicate, pb::OUTCOME_ERROR},
  };
  for (const Case& one : cases) {
    SCOPED_TRACE(std::string(one.actual) + " against " + one.expected);
    const Model model = Only(one.actual, one.expected);
    EXPECT_EQ(model.finding, one.finding);
    EXPECT_EQ(OutcomeOf(model, false), one.outcome);
    EXPECT_EQ(OutcomeOf(model, true), one.if_strict);
  }
}

TEST(AccuracyComparison, SignaturesNameTheKindOfFailure) {
  const auto signature = [](const char* actual, const char* expected) {
    return FailureSignature("accuracy/suite::m", MessageOf(Only(actual, expected)));
  };
  EXPECT_EQ(signature("m,eager_1st_run_OOM,0", "m,pass,7"),
            "v1 failure: fail: accuracy=eager_1st_run_OOM, expected=pass");
  EXPECT_EQ(signature("m,pass,8", "m,pass,7"), signature("m,pass,30", "m,pass,0"));
  EXPECT_NE(signature("m,pass,8", "m,pass,7"), signature("m,pass,6", "m,pass,7"));
}

TEST(AccuracyComparison, MessagesGiveTheirScoresBack) {
  EXPECT_EQ(ScoreIn(MessageOf(Only("m,pass,3", "m,pass,3"))), (Score{"pass", 3}));
  EXPECT_EQ(ScoreIn(MessageOf(Only("m,pass,4", "m,pass,3"))), (Score{"pass", 4}));
  EXPECT_EQ(ScoreIn(MessageOf(Only("m,\"odd, too\",4", "m,pass,3"))), Score{"odd, too"});
  EXPECT_EQ(ScoreIn(MessageOf(Only("", "m,pass,3"))), std::nullopt);
}

TEST(AccuracyComparison, AnUpdateTakesOnlyWhatIsKnown) {
  const auto expected =
      RowsOf("zebra,pass,0\nbroke,pass,4\nflaky,pass,1\ngone,OOM,0\ntwice,pass,2\nvague,pass,3");
  std::vector<Model> models =
      Compare(RowsOf("young,pass,5\nflaky,OOM,0\nbroke,timeout,\nzebra,pass,1\nant,pass,0\n"
                     "twice,OOM,0\ntwice,OOM,0\nvague,,0\nhare,pass,6"),
              expected);
  models.at(2).recent = {.flaky = true};
  EXPECT_EQ(FormatExpected(Updated(expected, models)),
            FormatExpected(RowsOf("zebra,pass,1\nant,pass,0\nbroke,timeout,4\nflaky,pass,1\n"
                                  "gone,OOM,0\nhare,pass,6\ntwice,pass,2\nvague,pass,3\n"
                                  "young,pass,5")));
}

}  // namespace
}  // namespace torchdog::accuracy
