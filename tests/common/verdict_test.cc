#include "common/verdict.h"

#include <gtest/gtest.h>

#include "tests/support/story.h"

namespace torchdog {
namespace {

// "3 the reason"
std::string Judged(const Story& story) {
  const Verdict verdict = Judge(story.Fold());
  return std::to_string(verdict.status) + (verdict.reason.empty() ? "" : " " + verdict.reason);
}

void AddPassingShard(Story& story, std::uint32_t shard, std::uint32_t count) {
  const std::string test = "a.py::test_" + std::to_string(shard);
  pb::RunStarted& started = story.StartWith({test});
  started.set_shard(shard);
  started.set_shard_count(count);
  story.Try(test, pb::OUTCOME_PASSED);
  story.Finish();
}

TEST(Verdict, FollowsTheOutcomesAndTheEnding) {
  using End = pb::RunFinished;
  struct Case {
    std::vector<pb::Outcome> attempts;
    End::Ending ending;
    const char* verdict;
  };
  const std::vector<Case> cases = {
      {{pb::OUTCOME_PASSED}, End::ENDING_COMPLETE, "0"},
      {{pb::OUTCOME_SKIPPED}, End::ENDING_COMPLETE, "0"},
      {{pb::OUTCOME_XPASSED}, End::ENDING_COMPLETE, "0"},
      {{pb::OUTCOME_FAILED, pb::OUTCOME_PASSED}, End::ENDING_COMPLETE, "0"},
      {{pb::OUTCOME_ERROR}, End::ENDING_COMPLETE, "1"},
      {{pb::OUTCOME_TIMED_OUT}, End::ENDING_COMPLETE, "1"},
      {{}, End::ENDING_COMPLETE, "3 1 test did not run"},
      {{pb::OUTCOME_FAILED}, End::ENDING_STOPPED, "1 why"},
      {{}, End::ENDING_STOPPED, "3 why"},
      {{pb::OUTCOME_FAILED}, End::ENDING_CUT_OFF, "3 why"},
      {{pb::OUTCOME_PASSED}, End::ENDING_BROKEN, "3 why"},
      {{pb::OUTCOME_PASSED}, End::ENDING_UNSPECIFIED, "3 why"},
      {{}, End::ENDING_BAD_USAGE, "2 why"}};
  for (const Case& one : cases) {
    Story story;
    story.StartWith({"a.py::x"});
    for (const pb::Outcome outcome : one.attempts) story.Try("a.py::x", outcome);
    EXPECT_EQ(Judged(story), "3 the journal ends before the run did");
    story.Finish(one.ending, "why");
    EXPECT_EQ(Judged(story), one.verdict) << "case " << &one - cases.data();
  }
}

TEST(Verdict, AnIncidentIsRedEvenIfEveryTestPassesInTheEnd) {
  struct Case {
    pb::Incident::Kind kind;
    const char* test;
    bool opted_out;
    const char* verdict;
  };
  for (const Case& one : {Case{pb::Incident::KIND_CRASH, "a.py::x", false, "1"},
                          {pb::Incident::KIND_CRASH, "a.py::x", true, "0"},
                          {pb::Incident::KIND_HANG, "", true, "1"},
                          {pb::Incident::KIND_INFRA, "a.py::x", true, "3 The reason."}}) {
    Story story;
    story.StartWith({"a.py::x"}).set_allow_flaky_incidents(one.opted_out);
    story.Incident(one.kind, one.test);
    story.Try("a.py::x", pb::OUTCOME_CRASHED);
    story.Try("a.py::x", pb::OUTCOME_PASSED);
    story.Finish();
    EXPECT_EQ(Judged(story), one.verdict) << one.kind << one.test << one.opted_out;
  }
}

TEST(Verdict, NoTestsIsIncompleteUnlessOtherShardsHaveThem) {
  for (const std::uint32_t elsewhere : {0U, 5U}) {
    Story story;
    story.Start(1, 2);
    story.Find({"a.py"});
    story.Collect("a.py", {}).set_left_to_other_shards(elsewhere);
    story.Finish();
    EXPECT_EQ(Judged(story),
              elsewhere > 0 ? "0" : "3 no tests were collected; check the paths, -k and -m");
  }
}

TEST(Verdict, AMergeNeedsEveryShard) {
  Story story;
  AddPassingShard(story, 3, 3);
  EXPECT_EQ(Judged(story), "0");
  AddPassingShard(story, 1, 3);
  EXPECT_EQ(Judged(story), "3 shard 2/3 is missing");
  AddPassingShard(story, 2, 3);
  EXPECT_EQ(Judged(story), "0");
}

TEST(Verdict, AnotherShardsImportDoesNotHideTestsThatNeverRan) {
  Story story;
  AddPassingShard(story, 1, 2);
  story.Start(2, 2);
  story.Find({"a.py"});
  story.Finish(pb::RunFinished::ENDING_STOPPED);
  EXPECT_EQ(Judged(story), "3 shard 2/2 ended before it imported a.py");
}

TEST(Verdict, ACommandsOwnStatusComesFirstAndThenIncidents) {
  struct Case {
    int status;
    bool hung;
    const char* verdict;
  };
  for (const Case& one :
       {Case{0, false, "0"}, {0, true, "1"}, {7, true, "7 the command ended with status 7"}}) {
    Story story;
    story.StartWith({"a.py::x", "a.py::y"}).add_command("run_test.py");
    story.Try("a.py::x", pb::OUTCOME_FAILED);
    if (one.hung) story.Hang("a.py::y");
    story.Finish().set_command_status(one.status);
    EXPECT_EQ(Judged(story), one.verdict);
  }
}

}  // namespace
}  // namespace torchdog
