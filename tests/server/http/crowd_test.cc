#include "server/http/crowd.h"

#include <gtest/gtest.h>

namespace torchdog::http {
namespace {

constexpr Seconds kEarly{0};
constexpr Seconds kLate{60};

TEST(Crowd, MakesRoomByClosingWhoeverHasBeenAwaitedLongest) {
  Crowd crowd(3, 100);
  for (const ConnectionId id : {1U, 2U, 3U}) crowd.AwaitClient(id, kLate);
  crowd.AwaitServer(1);
  crowd.AwaitClient(2, kLate);
  EXPECT_EQ(crowd.Surplus(kEarly), std::nullopt);
  crowd.AwaitClient(4, kLate);
  EXPECT_EQ(crowd.Surplus(kEarly), 3U);
  crowd.Remove(3);
  EXPECT_EQ(crowd.Surplus(kEarly), std::nullopt);
}

TEST(Crowd, BoundsMemoryButLetsOneLargeReplyThrough) {
  Crowd crowd(10, 100);
  crowd.AwaitClient(1, kLate);
  crowd.AwaitClient(2, kLate, 500);
  EXPECT_EQ(crowd.Surplus(kEarly), std::nullopt);
  crowd.AwaitClient(3, kLate, 101);
  EXPECT_EQ(crowd.Surplus(kEarly), 2U);
}

TEST(Crowd, HoldsOnlyClientsToDeadlines) {
  Crowd crowd(10, 100);
  crowd.AwaitClient(1, kLate);
  EXPECT_EQ(crowd.Surplus(Seconds(59)), std::nullopt);
  EXPECT_EQ(crowd.Surplus(kLate), 1U);
  crowd.AwaitServer(1);
  crowd.CloseBy(Seconds(2));
  EXPECT_EQ(crowd.Surplus(kLate), std::nullopt);
  crowd.AwaitClient(1, kLate);
  EXPECT_EQ(crowd.Surplus(Seconds(2)), 1U);
}

}  // namespace
}  // namespace torchdog::http
