#include "common/ledger.h"

#include <gmock/gmock.h>

#include "common/names.h"
#include "tests/support/errors.h"
#include "tests/support/story.h"

namespace torchdog {
namespace {

std::vector<std::string> Outcomes(const Story& story) {
  const Ledger ledger = story.Fold();
  std::vector<std::string> lines;
  for (const Ledger::Entry* entry : ledger.Reported()) {
    lines.push_back(entry->id + " " + Name(entry->outcome));
  }
  return lines;
}

TEST(Ledger, FoldsAttemptsIntoOneOutcome) {
  // "|" starts another run, and "rerun" is a failure that a pytest plugin tries again.
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{}, "not_run"},
      {{"xfailed"}, "xfailed"},
      {{"failed", "passed"}, "flaky"},
      {{"hung", "crashed", "xpassed"}, "flaky"},
      {{"hung", "failed"}, "failed"},
      {{"crashed", "skipped"}, "crashed"},
      {{"failed", "not_run"}, "failed"},
      {{"not_run", "passed"}, "passed"},
      {{"rerun", "passed"}, "passed"},
      {{"rerun"}, "not_run"},
      {{"failed", "|", "passed"}, "failed"},
      {{"passed", "|", "error", "passed"}, "flaky"},
      {{"passed", "|", "skipped"}, "passed"},
      {{"|", "skipped", "|"}, "skipped"}};
  for (const auto& [steps, outcome] : cases) {
    Story story;
    story.StartWith({"a.py::x"});
    for (const std::string& step : steps) {
      if (step == "|") {
        story.StartWith({"a.py::x"});
      } else {
        story.Try("a.py::x", FromName<pb::Outcome>(step).value_or(pb::OUTCOME_FAILED))
            .set_rerun(step == "rerun");
      }
    }
    EXPECT_THAT(Outcomes(story), testing::ElementsAre("a.py::x " + outcome))
        << testing::PrintToString(steps);
  }
}

TEST(Ledger, ALateTeardownErrorReplacesThatWorkersAttempt) {
  Story story;
  story.StartWith({"a.py::x"});
  story.Try("a.py::x", pb::OUTCOME_PASSED);
  story.Try("a.py::x", pb::OUTCOME_ERROR).set_replaces(true);
  EXPECT_THAT(Outcomes(story), testing::ElementsAre("a.py::x error"));
  EXPECT_EQ(story.Fold().entries()[1].attempts.size(), 1);
}

TEST(Ledger, ManyAttemptsCountAsFewWould) {
  Story story;
  story.StartWith({"a.py::x", "a.py::y"});
  story.Try("a.py::x", pb::OUTCOME_HUNG);
  story.StartWith({"a.py::x", "a.py::y"});
  story.Try("a.py::y", pb::OUTCOME_FAILED);
  for (int i = 0; i < 1000; ++i) {
    for (const char* test : {"a.py::x", "a.py::y"}) {
      story.Try(test, pb::OUTCOME_ERROR);
      story.Try(test, pb::OUTCOME_PASSED).set_replaces(true);
    }
  }
  EXPECT_THAT(Outcomes(story), testing::ElementsAre("a.py::x hung", "a.py::y flaky"));
  EXPECT_EQ(story.Fold().entries()[2].attempts.size(), 1001);
}

TEST(Ledger, ReportsTestsByFileAndFilesOnlyWhenTheyHaveSomethingToSay) {
  Story story;
  story.Start();
  story.Find({"a.py", "broken.py", "c.py", "empty.py", "unread.py"});
  story.Collect("c.py", {"c.py::x"});
  story.Try("broken.py", pb::OUTCOME_ERROR);
  story.Collect("empty.py", {});
  story.Collect("a.py", {"a.py::z", "a.py::y"});
  story.Try("a.py::y", pb::OUTCOME_PASSED);
  EXPECT_THAT(Outcomes(story),
              testing::ElementsAre("a.py::z not_run", "a.py::y passed", "broken.py error",
                                   "c.py::x not_run", "unread.py not_run"));
  EXPECT_EQ(story.Fold().Counts(),
            (std::map<pb::Outcome, std::size_t>{
                {pb::OUTCOME_PASSED, 1}, {pb::OUTCOME_ERROR, 1}, {pb::OUTCOME_NOT_RUN, 3}}));
}

TEST(Ledger, AJournalCutShortNamesWhatWasRunning) {
  Story story;
  story.StartWith({"a.py::x", "a.py::y"});
  story.Begin("a.py::x");
  story.Try("a.py::x", pb::OUTCOME_PASSED);
  EXPECT_EQ(story.Fold().incidents().size(), 0);
  story.Begin("a.py::y", pb::PHASE_SETUP);
  story.StartWith({"b.py::z"});
  const Ledger ledger = story.Fold();
  ASSERT_EQ(ledger.incidents().size(), 1);
  EXPECT_THAT(ledger.incidents()[0].summary.ShortDebugString(),
              testing::StartsWith(R"(kind: KIND_INFRA phase: PHASE_SETUP worker: 1 )"
                                  R"(test: "a.py::y" after_test: "a.py::x")"));
}

TEST(Ledger, LeavesAnIncidentsBulkInTheJournal) {
  Story story;
  story.StartWith({"a.py::x"});
  pb::Incident& incident = story.Hang("a.py::x");
  incident.set_output("megabytes");
  incident.mutable_snapshot()->add_processes();
  const Ledger::Incident kept = story.Fold().incidents().at(0);
  EXPECT_EQ(kept.position, Position(3));
  EXPECT_TRUE(kept.has_snapshot);
  EXPECT_FALSE(kept.summary.has_snapshot());
  EXPECT_EQ(kept.summary.output(), "");
}

TEST(Ledger, KeepsTheLabelsThatAllRunsShare) {
  Story story;
  story.Start().mutable_labels()->insert({{"arch", "gfx1151"}, {"runner", "a"}, {"cuda", "12"}});
  story.Start().mutable_labels()->insert({{"arch", "gfx1151"}, {"runner", "b"}, {"rocm", "7"}});
  EXPECT_EQ(story.Fold().Labels(), (std::map<std::string, std::string>{{"arch", "gfx1151"}}));
}

TEST(Ledger, RefusesEventsThatMakeNoSense) {
  Story headless;
  headless.Find({"a.py"});
  EXPECT_EQ(ErrorOf([&] { headless.Fold(); }), "it does not begin with the start of a run");
  Story nameless;
  nameless.StartWith({"a.py::x"});
  nameless.Try("a.py::unknown", pb::OUTCOME_PASSED);
  EXPECT_EQ(ErrorOf([&] { nameless.Fold(); }), "it refers to a test that it never names");
}

}  // namespace
}  // namespace torchdog
