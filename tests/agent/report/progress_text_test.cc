#include "agent/report/progress_text.h"

#include <gmock/gmock.h>

#include "agent/report/summary.h"
#include "tests/support/story.h"

namespace torchdog {
namespace {

// Two tests of four have run.
Story HalfDone(const std::vector<std::string>& files) {
  Story story;
  story.Start();
  story.Find(files);
  story.Collect("a.py", {"a.py::w", "a.py::x", "a.py::y", "a.py::z"});
  story.Try("a.py::w", pb::OUTCOME_ERROR);
  story.Hang("a.py::x");
  return story;
}

TEST(ProgressText, CountsTestsOnceAllFilesAreImported) {
  RunStatus status = StatusOf(HalfDone({"a.py"}).Fold(), Seconds(30));
  status.remaining = Seconds(90);
  status.running = {{"a.py::y", Seconds(1.5)}, {"a.py::z\n", Seconds(12)}};
  EXPECT_THAT(
      ProgressBar(status, 80, {}),
      testing::ElementsAre("[==========          ] 2/4  30s, about 1m30s left  1 error, 1 hung",
                           "   1.5s  a.py::y", "    12s  a.py::z "));
  EXPECT_EQ(ProgressLine(status, {}),
            "2/4  30s, about 1m30s left  1 error, 1 hung; now a.py::z  (12s)");
}

TEST(ProgressText, GoesByTimeUntilThen) {
  RunStatus status = StatusOf(HalfDone({"a.py", "b.py"}).Fold(), Seconds(30));
  EXPECT_EQ(ProgressBar(status, 80, {}).at(0), "[                    ] 2/4+  30s  1 error, 1 hung");
  status.remaining = Seconds(90);
  EXPECT_THAT(ProgressBar(status, 80, {}).at(0),
              testing::StartsWith("[=====               ] 2/4+"));
  EXPECT_EQ(ProgressBar({}, 80, {}).at(0), "[                    ] 0/0  0s");
}

TEST(ProgressText, FitsAnyTerminal) {
  RunStatus status = StatusOf(HalfDone({"a.py"}).Fold(), Seconds(30));
  status.running.assign(64, {std::string(200, 'x'), Seconds(1)});
  for (const std::size_t width : {0U, 1U, 10U, 40U}) {
    EXPECT_THAT(ProgressBar(status, width, {}),
                testing::AllOf(testing::SizeIs(9), testing::Each(testing::SizeIs(width))));
  }
  EXPECT_THAT(ProgressBar(status, 80, {.color = true}).at(0),
              testing::EndsWith("\x1b[1;31m1 hung\x1b[0m"));
}

TEST(Summary, ListsWhatWentWrongAndWhereToLook) {
  EXPECT_EQ(FormatSummary(HalfDone({"a.py"}).Fold(), RunFolder("out"), {}), R"(
ERROR a.py::w
HANG in a.py::x (call)
  v1 signature  out/incidents/1/incident.txt

1 error, 1 hung, 2 not run in 5s. Reports are in out
)");
  Story empty;
  empty.Start();
  EXPECT_EQ(FormatSummary(empty.Fold(), RunFolder("out"), {}),
            "\nNo tests ran in 0s. Reports are in out\n");
}

}  // namespace
}  // namespace torchdog
