#include "agent/import/lines.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "agent/import/test_names.h"

namespace torchdog::importer {
namespace {

using TimedLines = std::vector<std::pair<std::string, UnixTime>>;

TimedLines SplitInPieces(std::string_view text, std::size_t piece_bytes = 1 << 16) {
  TimedLines lines;
  LineSplitter splitter([&](const Line& line) { lines.emplace_back(line.text, line.time); });
  for (std::size_t at = 0; at < text.size(); at += piece_bytes) {
    splitter.Add(text.substr(at, piece_bytes));
  }
  splitter.Finish();
  return lines;
}

TEST(LineSplitter, ReadsEveryLineEndingInPiecesOfAnySize) {
  const std::string text =
      "\xEF\xBB\xBFone\r\ntwo\rthree  \n\n\r\n\x1b[1;32m  four\x1b[0m\x1b[K\nfive";
  for (std::size_t size = 1; size <= text.size(); ++size) {
    EXPECT_EQ(SplitInPieces(text, size),
              (TimedLines{{"one", 0}, {"two", 0}, {"three", 0}, {"  four", 0}, {"five", 0}}))
        << size;
  }
}

TEST(LineSplitter, ReadsNoBreakSpacesAsSpaces) {
  EXPECT_EQ(SplitInPieces("\u00a0one\u00a0two\n\x1b[1mthree\u00a0four", 1),
            (TimedLines{{" one two", 0}, {"three four", 0}}));
}

TEST(LineSplitter, TakesEachFormOfTimestamp) {
  for (const std::string stamp :
       {"2026-03-04T05:06:07.0000000Z", "Wed, 04 Mar 2026 05:06:07 GMT", "[2026-03-04T05:06:07Z]",
        "job name\tstep name\t2026-03-04T05:06:07.0000000Z", "2026-03-04T07:06:07+02:00"}) {
    EXPECT_EQ(SplitInPieces(fmt::format("{0}   text\n{0} \n", stamp)),
              (TimedLines{{"  text", 1772600767}}))
        << stamp;
  }
}

TEST(LineSplitter, LeavesOtherTimesInTheText) {
  for (const std::string line : {"2026-03-04 05:06:07,123 INFO x", "2026-13-04T05:06:07Z x"}) {
    EXPECT_EQ(SplitInPieces(line), (TimedLines{{line, 0}}));
  }
}

TEST(LineSplitter, KeepsBothEndsOfAnEndlessLine) {
  const TimedLines lines =
      SplitInPieces("start" + std::string(2 * LineSplitter::kLongestLine, 'x') + "end\nnext");
  ASSERT_EQ(lines.size(), 2);
  EXPECT_EQ(lines[0].first.size(), LineSplitter::kLongestLine);
  EXPECT_TRUE(lines[0].first.starts_with("startx") && lines[0].first.ends_with("xend"));
}

TEST(TestNames, EverySpellingGivesOneId) {
  for (const std::string& id : {IdOfNode(R"(builds\pytorch\test\nn\test_a.py::TestA::test_x)"),
                                IdOfNode("../nn/test_a.py::TestA::test_x"),
                                IdOfUnittest("test_x", "__main__.TestA", "test/nn/test_a.py"),
                                IdOfUnittest("test_x", "nn.test_a.TestA.test_x", ""),
                                IdOfJUnit("test.nn.test_a.TestA", "test_x", ""),
                                IdOfJUnit("TestA", "test_x", R"(nn\test_a.py)"),
                                IdOfJUnit("test.nn.test_a.TestA", "test_x", "test/base_of_it.py"),
                                IdOfJUnit("", "test_x (__main__.TestA)", "nn/test_a.py"),
                                IdOfHeadline("TestA.test_x", "/src/test/nn/test_a.py")}) {
    EXPECT_EQ(id, "nn/test_a.py::TestA::test_x");
  }
}

TEST(TestNames, TellsModulesFromClasses) {
  EXPECT_EQ(IdOfJUnit("tests.checks", "test_x[a.b]", ""), "tests/checks.py::test_x[a.b]");
  EXPECT_EQ(IdOfJUnit("checks.Outer.Inner", "test_x", ""), "checks.py::Outer::Inner::test_x");
  EXPECT_EQ(IdOfJUnit("lower_case", "test_x", "test_a.py"), "test_a.py::lower_case::test_x");
  EXPECT_EQ(IdOfJUnit("TestA", "test_x", ""), "__main__::TestA::test_x");
}

}  // namespace
}  // namespace torchdog::importer
