#include "common/display/sheet.h"

#include <gmock/gmock.h>

namespace torchdog {
namespace {

using testing::ElementsAre;

TEST(Sheet, AnIdSharesOnlyAsciiWithTheOneBefore) {
  SheetBuilder builder;
  for (const char* id : {"a.py::x", "a.py::xy", "a.py::é1", "a.py::é2", "b.py"}) {
    builder.AddTest(id, pb::OUTCOME_NOT_RUN, "", std::nullopt);
  }
  EXPECT_THAT(builder.sheet().shared(), ElementsAre(0, 7, 6, 6, 0));
  EXPECT_THAT(builder.sheet().rests(), ElementsAre("a.py::x", "y", "é1", "é2", "b.py"));
  EXPECT_THAT(builder.sheet().lane_numbers(), testing::Each(0));
}

TEST(Sheet, LanesAndMessagesAreListedOnce) {
  SheetBuilder builder;
  builder.AddTest("a", pb::OUTCOME_FAILED, "\nboom\nat a", {{.session = 0, .worker = 1}});
  builder.AddTest("b", pb::OUTCOME_FLAKY, "boom\nat b", {{.session = 1, .worker = 1}});
  builder.AddEarlier(pb::OUTCOME_HUNG, {.duration_s = 5, .session = 0, .worker = 1});
  builder.AddTest("c", pb::OUTCOME_PASSED, "", {{.session = 0, .worker = 1}});

  const pb::Sheet& sheet = builder.sheet();
  EXPECT_THAT(sheet.messages(), ElementsAre("boom"));
  EXPECT_THAT(sheet.message_numbers(), ElementsAre(1, 1, 0));
  EXPECT_THAT(sheet.lane_numbers(), ElementsAre(1, 2, 1));
  EXPECT_EQ(sheet.earlier(0).ShortDebugString(),
            "row: 1 outcome: OUTCOME_HUNG duration_s: 5 lane: 1");
}

}  // namespace
}  // namespace torchdog
