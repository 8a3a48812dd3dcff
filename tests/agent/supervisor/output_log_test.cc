#include "agent/supervisor/output_log.h"

#include <gtest/gtest.h>

namespace torchdog {
namespace {

TEST(OutputLog, FindsItsMarkersHoweverTheOutputIsCut) {
  const std::string_view stream = "start<m>00000001one <x <<m>0000000aten<m>not a number";
  for (std::size_t piece = 1; piece <= stream.size(); ++piece) {
    OutputLog log("<m>");
    std::string echoed;
    for (std::size_t at = 0; at < stream.size(); at += piece) {
      log.Add(stream.substr(at, piece), [&](std::string_view text) { echoed += text; });
    }
    EXPECT_EQ(log.Of(0).Text(), "start") << piece;
    EXPECT_EQ(log.Of(1).Text(), "one <x <") << piece;
    EXPECT_EQ(log.Of(10).Text(), "ten<m>not a number") << piece;
    EXPECT_EQ(echoed, "startone <x <ten<m>not a number") << piece;
  }
}

TEST(OutputLog, ForgetsOnlyEarlierActivities) {
  OutputLog log("<m>");
  log.Add("zero<m>00000001one", nullptr);
  log.ForgetBefore(1);
  EXPECT_EQ(log.Of(0).Text(), "");
  EXPECT_EQ(log.Of(1).Text(), "one");
}

TEST(CappedText, KeepsBothEnds) {
  const std::string head(CappedText::kHeadBytes, 'h');
  const std::string tail(CappedText::kTailBytes, 't');
  for (const std::size_t middle : {0U, 1U, 500'000U}) {
    const std::string all = std::string(head).append(middle, 'm').append(tail);
    const std::string note =
        middle == 0 ? "" : "\n[... " + std::to_string(middle) + " bytes cut ...]\n";
    for (const std::size_t piece : {std::size_t{1000}, all.size()}) {
      CappedText text;
      for (std::size_t at = 0; at < all.size(); at += piece) text.Add(all.substr(at, piece));
      EXPECT_TRUE(text.Text() == std::string(head).append(note).append(tail))
          << middle << " in pieces of " << piece;
    }
  }
}

TEST(CappedText, CountsWhatWasNeverRead) {
  CappedText text;
  text.Add("first");
  text.Skip(1'000'000);
  text.Add("last\xff");
  EXPECT_EQ(text.Text(), "first\n[... 1000000 bytes cut ...]\nlast\\xff");
}

}  // namespace
}  // namespace torchdog
