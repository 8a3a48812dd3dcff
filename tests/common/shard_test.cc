#include "common/shard.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "common/test_id.h"
#include "tests/support/errors.h"

namespace torchdog {
namespace {

// Five files of four classes of ten tests. The first file takes most of the time.
Timings LopsidedSuite() {
  Timings timings;
  for (int i = 0; i < 200; ++i) {
    timings[fmt::format("f{}.py::C{}::test_{}", i / 40, i / 10, i)] = Seconds(i < 40 ? 20 : 1);
  }
  return timings;
}

// For each test, the shards that would import its file and run it.
std::map<std::string, std::vector<std::uint32_t>> Owners(const Timings& suite, const Timings& known,
                                                         std::uint32_t count) {
  std::vector<std::string> files = {"f0.py", "f1.py", "f2.py", "f3.py", "f4.py"};
  std::map<std::string, std::vector<std::uint32_t>> owners;
  for (std::uint32_t index = 1; index <= count; ++index) {
    std::ranges::next_permutation(files);  // Machines need not list a folder in the same order.
    const ShardPlan plan({index, count}, known, files);
    for (const auto& [id, duration] : suite) {
      std::vector<std::uint32_t>& theirs = owners[id];
      if (plan.NeedsFile(FileOfTest(id)) && plan.Owns(id)) theirs.push_back(index);
    }
  }
  return owners;
}

TEST(Shard, EveryTestRunsExactlyOnceWhateverTheTimings) {
  const Timings suite = LopsidedSuite();
  Timings stale = {{"gone.py::test", Seconds(999)}, {"f1.py::test_gone", Seconds(50)}};
  Timings zeroes;
  for (const auto& [id, duration] : suite) {
    if (id.ends_with('3') && !id.starts_with("f4")) stale[id] = duration;
    zeroes[id] = Seconds(0);
  }
  for (const Timings& known : {Timings(), suite, stale, zeroes}) {
    for (const std::uint32_t count : {1U, 2U, 7U, 64U}) {
      for (const auto& [id, owners] : Owners(suite, known, count)) {
        ASSERT_EQ(owners.size(), 1) << id << " among " << count;
      }
    }
  }
}

TEST(Shard, TimingsEvenTheLoadAndKeepSmallClassesWhole) {
  const Timings suite = LopsidedSuite();
  std::vector<double> loads(4);
  std::map<std::string_view, std::set<std::uint32_t>> shards_of_class;
  const auto owners = Owners(suite, suite, 4);
  for (const auto& [id, duration] : suite) {
    loads.at(owners.at(id).at(0) - 1) += duration.count();
    if (!id.starts_with("f0")) shards_of_class[ClassOfTest(id)].insert(owners.at(id).at(0));
  }
  EXPECT_THAT(loads, testing::Each(testing::DoubleNear(240, 24)));
  for (const auto& [name, shards] : shards_of_class) EXPECT_EQ(shards.size(), 1) << name;
}

TEST(Shard, AShardImportsOnlyTheFilesItMayRun) {
  const std::vector<std::string> files = {"a.py", "b.py", "new.py"};
  const ShardPlan plan({1, 2}, {{"a.py::t", Seconds(2)}, {"b.py::t", Seconds(1)}}, files);
  EXPECT_TRUE(plan.NeedsFile("a.py"));
  EXPECT_FALSE(plan.NeedsFile("b.py"));
  EXPECT_TRUE(plan.NeedsFile("new.py"));
}

TEST(Shard, ReadsTimingsFromResultsOrFromAPlainTable) {
  const Timings expected = {{"a.py::x", Seconds(1.5)}, {"a.py::y", Seconds(0)}};
  EXPECT_EQ(ParseTimings(R"({"a.py::x": 1.5, "a.py::y": 0})"), expected);
  EXPECT_EQ(ParseTimings(R"({"format": 1, "incidents": [{"kind": "hang"}], "tests": [
      {"id": "a.py::x", "outcome": "hung", "duration_s": 1.5, "attempts": [{"duration_s": 9}]},
      {"id": "a.py::y", "duration_s": 0},
      {"id": "a.py::z", "outcome": "not_run", "duration_s": 0},
      {"id": "b.py", "outcome": "error", "duration_s": 3}], "labels": {"arch": "gfx1151"}})"),
            expected);
}

TEST(Shard, BadTimingsSayWhatIsWrong) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"", "unexpected end of input"},
      {"{\n\"a.py::x\": 1,\n}", "line 3"},
      {"[1]", "expected a results.json, or seconds by test id"},
      {R"({"a.py::x": "1,5"})", "the duration of 'a.py::x' is \"1,5\", not a number of seconds"},
      {R"({"a.py::x": -1})", "the duration of 'a.py::x' is -1,"},
      {R"({"a.py::x": 1e300})", "the duration of 'a.py::x' is 1e+300,"},
      {R"({"a.py": {"x": 1}})", "the duration of 'a.py' is an object,"},
      {R"({"tests": [{"id": "a.py::x"}]})", "each item of 'tests' needs an 'id'"},
      {R"({"tests": ["a.py::x"]})", "each item of 'tests' needs an 'id'"}};
  for (const auto& one : cases) {
    EXPECT_THAT(ErrorOf([&] { ParseTimings(one.first); }), testing::HasSubstr(one.second));
  }
}

}  // namespace
}  // namespace torchdog
