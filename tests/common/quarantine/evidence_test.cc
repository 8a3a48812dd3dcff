#include "common/quarantine/evidence.h"

#include <gmock/gmock.h>

#include "tests/common/quarantine/entries.h"

namespace torchdog::quarantine {
namespace {

using testing::ElementsAre;

class QuarantineRuns {
 public:
  explicit QuarantineRuns(const std::string& keys) : list_({EntryWith(keys)}) {}

  void Add(const std::map<std::string, pb::Outcome>& outcomes,
           const std::string& signature = "v1 hang") {
    Gatherer gatherer(list_, {&evidence, 1}, {++id, labels, time});
    for (const auto& [name, outcome] : outcomes) {
      gatherer.Add("t.py::" + name, outcome, [&] { return std::vector{signature}; });
    }
    gatherer.Finish({});
  }

  pb::QuarantineStatus Status() const {
    pb::QuarantineStatus status = Summarize(list_.entries()[0], evidence);
    Advise(status, time);
    return status;
  }

  Evidence evidence;
  Labels labels = {{"arch", "gfx1151"}};
  std::uint64_t id = 0;
  std::int64_t time = 100 * kDay;

 private:
  Quarantine list_;
};

TEST(QuarantineEvidence, ProposesReleaseOnceEveryTestHasPassedInARow) {
  QuarantineRuns runs("tests: t.py, release_after: 2");
  runs.Add({{"a", pb::OUTCOME_PASSED}, {"b", pb::OUTCOME_PASSED}, {"c", pb::OUTCOME_SKIPPED}});
  runs.Add({{"a", pb::OUTCOME_PASSED}, {"b", pb::OUTCOME_FLAKY}});
  runs.Add({{"b", pb::OUTCOME_SKIPPED}});
  runs.Add({{"a", pb::OUTCOME_NOT_RUN}, {"b", pb::OUTCOME_PASSED}});
  EXPECT_FALSE(runs.Status().ready_to_release());
  EXPECT_EQ(runs.Status().cases(0).test(), "t.py::b");
  --runs.id;
  runs.Add({{"b", pb::OUTCOME_PASSED}});
  EXPECT_FALSE(runs.Status().ready_to_release()) << "one run must count once";
  runs.Add({{"b", pb::OUTCOME_PASSED}});
  const pb::QuarantineStatus status = runs.Status();
  EXPECT_TRUE(status.ready_to_release());
  EXPECT_EQ(std::tuple(status.runs(), status.matched_tests(), status.passes(), status.failures()),
            std::tuple(5, 3, 5, 1));
}

TEST(QuarantineEvidence, WaitsForEachArchitectureUntilItIsNoLongerRun) {
  QuarantineRuns runs("tests: a, release_after: 1");
  runs.Add({{"a", pb::OUTCOME_NOT_RUN}});
  runs.labels["arch"] = "gfx942";
  runs.Add({{"a", pb::OUTCOME_PASSED}});
  EXPECT_FALSE(runs.Status().ready_to_release());
  runs.time += 31 * kDay;
  runs.Add({{"a", pb::OUTCOME_PASSED}});
  EXPECT_TRUE(runs.Status().ready_to_release());
}

TEST(QuarantineEvidence, IgnoresPassesFromBeforeTheEntryOrItsLastFailure) {
  QuarantineRuns runs("tests: a, release_after: 1");
  runs.evidence.set_since(runs.time + 1);
  runs.Add({{"a", pb::OUTCOME_PASSED}});
  EXPECT_EQ(runs.Status().matched_tests(), 1);
  EXPECT_FALSE(runs.Status().ready_to_release());
  runs.time += 10;
  runs.Add({{"a", pb::OUTCOME_HUNG}});
  runs.time -= 5;
  runs.Add({{"a", pb::OUTCOME_PASSED}});
  EXPECT_FALSE(runs.Status().ready_to_release());
}

TEST(QuarantineEvidence, FollowsTheTestsThatHaveHadASignature) {
  QuarantineRuns runs("signature: 'v1 hang', release_after: 1");
  runs.Add({{"a", pb::OUTCOME_PASSED}, {"b", pb::OUTCOME_CRASHED}}, "v1 crash");
  EXPECT_TRUE(runs.Status().matches_nothing());
  runs.Add({{"a", pb::OUTCOME_PASSED}, {"b", pb::OUTCOME_HUNG}});
  EXPECT_FALSE(IsStale(runs.Status()));
  runs.Add({{"b", pb::OUTCOME_PASSED}});
  EXPECT_TRUE(runs.Status().ready_to_release());
}

TEST(QuarantineEvidence, FlagsNamesThatNoRunInScopeHas) {
  QuarantineRuns runs("tests: [a, typo], arch: gfx942");
  runs.Add({{"b", pb::OUTCOME_PASSED}});
  EXPECT_FALSE(IsStale(runs.Status()));
  runs.labels["arch"] = "gfx942";
  runs.Add({{"a", pb::OUTCOME_FAILED}});
  EXPECT_THAT(runs.Status().unmatched(), ElementsAre("typo"));
  EXPECT_FALSE(runs.Status().matches_nothing());
  runs.time += 31 * kDay;
  runs.Add({{"renamed", pb::OUTCOME_FAILED}});
  EXPECT_TRUE(runs.Status().matches_nothing());
}

TEST(QuarantineEvidence, GivesAWeeksNoticeOfExpiry) {
  QuarantineRuns runs("tests: a, expires: 1970-01-10");
  for (const auto& [day, state] : {std::pair(2, pb::QuarantineStatus::STATE_ACTIVE),
                                   std::pair(9, pb::QuarantineStatus::STATE_EXPIRING),
                                   std::pair(10, pb::QuarantineStatus::STATE_EXPIRED)}) {
    runs.time = day * kDay;
    EXPECT_EQ(runs.Status().state(), state) << day;
  }
}

}  // namespace
}  // namespace torchdog::quarantine
