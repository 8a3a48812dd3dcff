#include "common/retry_policy.h"

#include <gtest/gtest.h>

namespace torchdog {
namespace {

constexpr bool kIncident = true;
constexpr bool kPlainFailure = false;

TEST(RetryPolicy, RetriesAsOftenAsAsked) {
  EXPECT_FALSE(RetryPolicy(0).Failed(1, "a", kPlainFailure).retry);
  RetryPolicy policy(2);
  EXPECT_TRUE(policy.Failed(1, "a", kPlainFailure).retry);
  EXPECT_TRUE(policy.Failed(1, "b", kPlainFailure).retry);
  EXPECT_EQ(policy.pending(), 1);
  EXPECT_FALSE(policy.Failed(1, "a", kPlainFailure).retry);
  EXPECT_EQ(policy.pending(), 0);
}

TEST(RetryPolicy, ARetryIsSettledOnce) {
  RetryPolicy policy(1);
  policy.Failed(1, "a", kPlainFailure);
  EXPECT_FALSE(policy.Settled(2));
  EXPECT_TRUE(policy.Settled(1));
  EXPECT_FALSE(policy.Settled(1));
}

TEST(RetryPolicy, GivesUpOnAnIncidentSeenThreeTimes) {
  RetryPolicy policy(1);
  EXPECT_TRUE(policy.Failed(1, "hang", kIncident).retry);
  EXPECT_TRUE(policy.Failed(2, "crash", kIncident).retry);
  EXPECT_TRUE(policy.Failed(3, "hang", kIncident).retry);
  const RetryPolicy::Decision third = policy.Failed(4, "hang", kIncident);
  EXPECT_FALSE(third.retry);
  EXPECT_EQ(third.give_up, (std::vector<EntryId>{1, 3}));
  EXPECT_TRUE(policy.Failed(5, "crash", kIncident).retry);
}

// One test that poisons its process makes many fail alike, and a fresh worker clears each.
TEST(RetryPolicy, FailuresThatPassOnRetryProveNothing) {
  RetryPolicy policy(1);
  for (EntryId test = 0; test < 10; ++test) {
    EXPECT_TRUE(policy.Failed(test, "a", kPlainFailure).retry);
    policy.Settled(test);
  }
}

TEST(RetryPolicy, GivesUpOnAFailureThatOutlastedThreeRetries) {
  RetryPolicy policy(1);
  for (EntryId test = 1; test <= 5; ++test) ASSERT_TRUE(policy.Failed(test, "a", false).retry);
  EXPECT_TRUE(policy.Failed(1, "a", kPlainFailure).give_up.empty());
  EXPECT_TRUE(policy.Failed(2, "a", kPlainFailure).give_up.empty());
  EXPECT_EQ(policy.Failed(3, "a", kPlainFailure).give_up, (std::vector<EntryId>{4, 5}));
  EXPECT_FALSE(policy.Failed(6, "a", kPlainFailure).retry);
}

}  // namespace
}  // namespace torchdog
