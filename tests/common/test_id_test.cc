#include "common/test_id.h"

#include <gtest/gtest.h>

namespace torchdog {
namespace {

TEST(TestId, HasThreeParts) {
  struct Case {
    const char *id, *file, *test_class, *name;
  };
  for (const Case& c :
       std::vector<Case>{{"t/a.py::T::test_x", "t/a.py", "T", "test_x"},
                         {"a.py::test_x", "a.py", "", "test_x"},
                         {"a.py::Outer::Inner::test_x", "a.py", "Outer::Inner", "test_x"},
                         {"a.py::test_x[at::add]", "a.py", "", "test_x[at::add]"},
                         {"t[1]/a.py::T::test_x[::1]", "t[1]/a.py", "T", "test_x[::1]"},
                         {"a.py", "a.py", "", "a.py"}}) {
    EXPECT_EQ(FileOfTest(c.id), c.file) << c.id;
    EXPECT_EQ(ClassOfTest(c.id), c.test_class) << c.id;
    EXPECT_EQ(NameOfTest(c.id), c.name) << c.id;
  }
}

TEST(TestId, PatternsHaveTwoWildcards) {
  EXPECT_TRUE(MatchesPattern("test_*_ops.py", "test_view_ops_ops.py"));
  EXPECT_TRUE(MatchesPattern("test_?.py*", "test_a.py"));
  EXPECT_FALSE(MatchesPattern("test_?.py", "test_ab.py"));
  EXPECT_TRUE(MatchesPattern("*::test_x[ab]", "a.py::test_x[ab]"));
  EXPECT_FALSE(MatchesPattern("*::test_x[ab]", "a.py::test_xa"));
  EXPECT_FALSE(MatchesPattern("", "a.py"));
}

TEST(TestId, PatternsMayLeaveOutWholeFolders) {
  EXPECT_TRUE(MatchesPattern("rpc/*.py", "test/distributed/rpc/test_a.py"));
  EXPECT_TRUE(MatchesPattern("./test/test_a.py", "test/test_a.py"));
  EXPECT_FALSE(MatchesPattern("nn.py", "test/test_nn.py"));
  EXPECT_FALSE(MatchesPattern("b.py*", "a.py::test_x[data/b.py]"));
}

TEST(TestId, IdentityLeavesOutWhereTheTestsAre) {
  EXPECT_EQ(TestIdentity("test/test_nn.py::A::test_x"), "test_nn.py::A::test_x");
  EXPECT_EQ(TestIdentity(R"(builds\pytorch\test\nn\test_a.py::x[a\b])"), R"(nn/test_a.py::x[a\b])");
  EXPECT_EQ(TestIdentity("./test_a.py::x[y/test/z]"), "test_a.py::x[y/test/z]");
  EXPECT_EQ(TestIdentity("unittest/test_a.py"), "unittest/test_a.py");
}

}  // namespace
}  // namespace torchdog
