#include "common/quarantine/quarantine.h"

#include <gmock/gmock.h>

#include "common/quarantine/cover.h"
#include "common/quarantine/scope.h"
#include "tests/common/quarantine/entries.h"
#include "tests/support/errors.h"

namespace torchdog::quarantine {
namespace {

using testing::HasSubstr;

bool PatternCovers(const std::string& pattern, const std::string& test) {
  return !Quarantine({EntryWith("tests: '" + pattern + "'")}).Naming(test).empty();
}

TEST(QuarantinePattern, NamesAnyPartOfAnId) {
  const std::string test = "test/nn/test_conv.py::TestConv::test_big[a/b::c]";
  for (const char* pattern :
       {"test_big", "TestConv", "TestConv::test_big", "test_conv.py", "nn", "nn/", "test/nn/*",
        "test_b?g", "*big*", "./nn/test_conv.py::TestConv", "test_big[a/b::c]", "*"}) {
    EXPECT_TRUE(PatternCovers(pattern, test)) << pattern;
  }
  for (const char* pattern :
       {"test_bi", "big", "test_conv", "test_conv*", "Conv", "n/", "test_big[a]", "TEST_BIG",
        "other/test_conv.py", "test/test_conv.py"}) {
    EXPECT_FALSE(PatternCovers(pattern, test)) << pattern;
  }
}

TEST(QuarantinePattern, IgnoresWherePyTorchIsCheckedOut) {
  for (const char* test :
       {"nn/test_a.py::x", "test/nn/test_a.py::x", R"(b\test\nn\test_a.py::x)"}) {
    EXPECT_TRUE(PatternCovers("pytorch/test/nn/test_a.py::x", test)) << test;
    EXPECT_TRUE(PatternCovers(R"(nn\test_a.py)", test)) << test;
  }
  EXPECT_FALSE(PatternCovers("test/*", "benchmarks/test_a.py::x"));
}

TEST(QuarantinePattern, FollowsPyTorchsRuleForItsOwnSpelling) {
  const std::string pattern = "test_add (__main__.TestOps)";
  for (const char* name : {"TestOps::test_add", "TestOpsCUDA::test_add_cuda_float16",
                           "TestOpsCPU::test_add_int8", "Outer::TestOps::test_add"}) {
    EXPECT_TRUE(PatternCovers(pattern, std::string("any.py::") + name)) << name;
  }
  for (const char* name : {"TestOpsCUDA::test_add_cuda", "TestOps::test_addmm",
                           "MyTestOps::test_add", "test_add", "TestOps::test_add_big_float32"}) {
    EXPECT_FALSE(PatternCovers(pattern, std::string("any.py::") + name)) << name;
  }
  EXPECT_TRUE(PatternCovers("test_add (__main__.TestOps.test_add)", "a.py::TestOps::test_add"));
}

TEST(QuarantinePattern, TakesAKeywordForAnyPartInAnyCase) {
  const Quarantine list({EntryWith("keywords: [test_Conv, rnn]")});
  EXPECT_EQ(list.Naming("a.py::T::test_conv2d_rnn").size(), 2);
  EXPECT_EQ(list.Naming("test_convolution.py::test_x").size(), 1);
  EXPECT_THAT(list.Naming("test_convolution.py"), testing::IsEmpty());
  EXPECT_THAT(list.Naming("rnn/test/a.py::test_x"), testing::IsEmpty());
}

TEST(QuarantineScope, ComparesVersionsByTheirLeadingParts) {
  const std::tuple<const char*, const char*, bool> cases[] = {
      {"2.10", "2.10.0+rocm7.14.0", true},
      {"2.1", "2.10.0", false},
      {"2.9, 2.11.*", "2.11.1", true},
      {"2.1?.*", "2.12.0", true},
      {"2.1?.*", "2.9.1", false},
      {"2.1?.*", "2.12", true},
      {"2.?", "2.12.0", false},
      {">=2.11", "2.11.0a0+git1234", true},
      {">=2.11", "2.9.1", false},
      {">=2.11 <2.13", "2.13.0a0", false},
      {"<=2.12", "2.12.1", true},
      {">2.12", "2.12.1", false},
      {">=2.9, !=2.10", "2.10.2", false},
      {">=7.14.0a20260531", "7.14.0a20260530", false},
      {">=7.14.0a20260531", "7.14.0", true},
      {"<2.12", "", false},
      {"<2.12", "unknown", false},
      {"*", "", false},
      {"!=*", "", true}};
  for (const auto& [condition, version, holds] : cases) {
    EXPECT_EQ(Holds("torch", TidyCondition("torch", condition), version), holds)
        << condition << " of " << version;
  }
}

// A condition is tidied again by each reader of the file or the database that it was put in.
TEST(QuarantineScope, KeepsATidyConditionAsItIs) {
  const std::pair<const char*, const char*> cases[] = {
      {"==2.11.*,!=2.11.1.*", "2.11, !=2.11.1"}, {"2.*.*", "2"}, {"*.*", "*"}};
  for (const auto& [condition, tidy] : cases) {
    EXPECT_EQ(TidyCondition("torch", condition), tidy);
    EXPECT_EQ(TidyCondition("torch", tidy), tidy);
  }
  for (const char* slip : {".*", ".*.*", "nightly.*.*"}) {
    EXPECT_THROW(TidyCondition("torch", slip), UsageError) << slip;
  }
}

TEST(QuarantineScope, LimitsAConditionAsItWillBeStored) {
  const std::string first(2045, 'a');
  EXPECT_EQ(TidyCondition("config", first + ",b"), first + ", b");
  EXPECT_THAT(ErrorOf([&] { TidyCondition("config", first + ",bc"); }),
              HasSubstr("up to 2048 bytes"));
}

TEST(QuarantineScope, NeedsEveryLabelAndKnowsFamilies) {
  const Entry entry = EntryWith("tests: x, arch: [gfx110X, 'gfx94*'], os: Windows");
  EXPECT_TRUE(InScope(entry, {{"arch", "gfx1101"}, {"os", "windows"}}));
  EXPECT_TRUE(InScope(entry, {{"arch", "gfx1030+gfx942"}, {"os", "windows"}}));
  EXPECT_FALSE(InScope(entry, {{"arch", "gfx1151"}, {"os", "windows"}}));
  EXPECT_FALSE(InScope(entry, {{"arch", "gfx1101"}, {"os", "linux"}}));
  EXPECT_FALSE(InScope(entry, {{"os", "windows"}}));
}

TEST(Quarantine, DecidesByTestSignatureVariantAndTime) {
  const Quarantine list(
      {EntryWith("tests: test_a, signature: 'v1 hang: f', os: linux, expires: 1970-01-02")});
  const Labels here = {{"os", "linux"}};
  EXPECT_NE(list.Find("t.py::test_a", "v1 hang: f", here, 2 * kDay - 1), nullptr);
  EXPECT_EQ(list.Find("t.py::test_a", "v1 hang: f", here, 2 * kDay), nullptr);
  EXPECT_EQ(list.Find("t.py::test_b", "v1 hang: f", here, 0), nullptr);
  EXPECT_EQ(list.Find("t.py::test_a", "v1 hang: g", here, 0), nullptr);
  EXPECT_EQ(list.Find("t.py::test_a", "v1 hang: f", {{"os", "windows"}}, 0), nullptr);
  EXPECT_EQ(list.Find("", "v1 hang: f", here, 0), nullptr);
  EXPECT_NE(Quarantine({EntryWith("signature: 'v1 hang: f'")}).Find("", "v1 hang: f", {}, 0),
            nullptr);
}

TEST(QuarantineCoverage, PrefersSkippingAndNeverProbesWhatForbidsIt) {
  const std::vector entries = {EntryWith("tests: t.py"), EntryWith("tests: 'a*', action: skip"),
                               EntryWith("tests: ab, action: skip, probe_every: never")};
  const Coverage probing(entries, {}, 0, [](const Entry&, std::string_view) { return true; });
  EXPECT_EQ(probing.OfTest("t.py::b").value().how(), pb::Cover::HOW_MUTED);
  EXPECT_EQ(probing.OfTest("t.py::a").value().how(), pb::Cover::HOW_PROBED);
  EXPECT_EQ(probing.OfTest("t.py::ab").value().how(), pb::Cover::HOW_SKIPPED);
  EXPECT_FALSE(probing.OfTest("u.py::b"));
  EXPECT_EQ(Coverage(entries, {}, 0, nullptr).OfTest("t.py::ab").value().how(),
            pb::Cover::HOW_MUTED);
}

TEST(QuarantineEntry, ProbesEachTestOnceInItsTurns) {
  const Entry entry = EntryWith("tests: '*', action: skip, probe_every: 4");
  std::vector<int> by_turn(4);
  for (int i = 0; i < 100; ++i) {
    int probes = 0;
    for (std::size_t turn = 0; turn < by_turn.size(); ++turn) {
      if (!IsProbed(entry, "t.py::test_" + std::to_string(i), turn + 7)) continue;
      ++probes;
      ++by_turn[turn];
    }
    EXPECT_EQ(probes, 1);
  }
  EXPECT_THAT(by_turn, testing::Each(testing::Gt(10)));
}

TEST(QuarantineEntry, ExpiresAtTheEndOfADay) {
  EXPECT_EQ(ToExpiry("2w", kDay + 5), 16 * kDay);
  EXPECT_EQ(ToExpiry("never"), std::nullopt);
  EXPECT_EQ(FormatExpiry(EntryWith("tests: x, expires: 2028-02-29")), "2028-02-29");
  for (const char* text : {"2027-02-29", "01/02/2027", "30d", ""}) {
    EXPECT_THAT(ErrorOf([&] { ToExpiry(text); }), HasSubstr("expected a date")) << text;
  }
}

}  // namespace
}  // namespace torchdog::quarantine
