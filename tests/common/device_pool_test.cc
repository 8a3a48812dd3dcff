#include "common/device_pool.h"

#include <gtest/gtest.h>

namespace torchdog {
namespace {

TEST(DevicePool, WithoutGpusOnlyTheUserSetsTheJobs) {
  EXPECT_EQ(DevicePool(0, {}, false).Jobs(), 1);
  EXPECT_EQ(DevicePool(0, 5, false).Jobs(), 5);
  EXPECT_EQ(DevicePool(0, {}, false).Acquire(), DeviceIds{});
}

TEST(DevicePool, ABrokenGpuTakesItsShareOfTheJobsWithIt) {
  for (const auto& [jobs, before, after] :
       {std::tuple<std::optional<std::size_t>, int, int>({}, 4, 3), {8, 8, 6}, {2, 2, 2}}) {
    DevicePool pool(4, jobs, false);
    EXPECT_EQ(pool.Jobs(), before);
    pool.Condemn(1);
    EXPECT_EQ(pool.Jobs(), after);
  }
}

TEST(DevicePool, GivesTheLeastUsedThatIsAboveSuspicion) {
  DevicePool pool(3, {}, false);
  pool.Condemn(0);
  EXPECT_EQ(pool.Acquire(), DeviceIds{1});
  EXPECT_EQ(pool.Acquire(), DeviceIds{2});
  pool.Release({2});
  pool.Suspect(2);
  EXPECT_EQ(pool.Acquire(), DeviceIds{1});
  pool.Clear(2);
  EXPECT_EQ(pool.Acquire(), DeviceIds{2});
}

TEST(DevicePool, AllAtOnceIsOneWorkerWithEveryWorkingGpu) {
  DevicePool pool(3, {}, true);
  pool.Condemn(1);
  EXPECT_EQ(pool.Jobs(), 1);
  EXPECT_EQ(pool.Acquire(), (DeviceIds{0, 2}));
}

}  // namespace
}  // namespace torchdog
