#include "common/test_times.h"

#include <gmock/gmock.h>

#include "tests/support/errors.h"

namespace torchdog {
namespace {

constexpr const char* kTestTimes = R"({
  "default": {"default": {"test_ops": 1}, "inductor": {"test_ops": 2}},
  "mi300": {"default": {"test_ops": 3, "nn/test_pooling": 4}}})";

TEST(TestTimes, FallsBackAsPyTorchDoes) {
  EXPECT_EQ(ParseTestTimes(kTestTimes, "mi300", "default").at("test_ops"), Seconds(3));
  EXPECT_EQ(ParseTestTimes(kTestTimes, "mi300", "inductor").at("test_ops"), Seconds(2));
  EXPECT_EQ(ParseTestTimes(kTestTimes, "mi355", "slow").at("test_ops"), Seconds(1));
  for (const char* other : {"[]", "3", R"({"a.py::x": 1})", R"({"default": {"default": 1}})"}) {
    EXPECT_THAT(ErrorOf([&] { ParseTestTimes(other, "", "default"); }),
                testing::HasSubstr("expected PyTorch's test-times.json"));
  }
}

TEST(TestTimes, MatchesFilesBeneathTheTestFolder) {
  const Timings times = ParseTestTimes(kTestTimes, "mi300", "default");
  EXPECT_EQ(TimeOfFile(times, "test_ops.py"), Seconds(3));
  EXPECT_EQ(TimeOfFile(times, "pytorch/test/nn/test_pooling.py"), Seconds(4));
  EXPECT_EQ(TimeOfFile(times, "test/functorch/test_ops.py"), std::nullopt);
}

}  // namespace
}  // namespace torchdog
