#include "common/text.h"

#include <gmock/gmock.h>

namespace torchdog {
namespace {

using std::string_literals::operator""s;
using testing::ElementsAre;
using testing::IsEmpty;

TEST(Text, SplitKeepsEmptyParts) {
  EXPECT_THAT(Split(",a,,b,", ','), ElementsAre("", "a", "", "b", ""));
  EXPECT_THAT(Split("", ','), ElementsAre(""));
}

TEST(Text, AFinalNewlineStartsNoLine) {
  EXPECT_THAT(Lines("a\n\nb\n"), ElementsAre("a", "", "b"));
  EXPECT_THAT(Lines("a"), ElementsAre("a"));
  EXPECT_THAT(Lines(""), IsEmpty());
}

TEST(Text, Trims) {
  EXPECT_EQ(Trim(" \t a b\r\n"), "a b");
  EXPECT_EQ(Trim(" \n"), "");
  EXPECT_EQ(LastLine("first\n  last \r\n\n \n"), "last");
  EXPECT_EQ(LastLine(""), "");
}

TEST(Text, BasenameKnowsBothSeparators) {
  EXPECT_EQ(Basename("/lib/libc.so.6"), "libc.so.6");
  EXPECT_EQ(Basename(R"(C:\rocm\amdhip64.dll)"), "amdhip64.dll");
  EXPECT_EQ(Basename("plain"), "plain");
}

TEST(Text, ANumberMustBeTheWholeText) {
  EXPECT_EQ(ParseUnsigned("18446744073709551615"), UINT64_MAX);
  EXPECT_EQ(ParseUnsigned("ff", 16), 255);
  for (const char* bad : {"", "-1", "+1", " 1", "1x", "1.0", "18446744073709551616"}) {
    EXPECT_EQ(ParseUnsigned(bad), std::nullopt) << bad;
  }
  EXPECT_EQ(ParseDouble("-1.5e3"), -1500);
  for (const char* bad : {"", "1,5", "1s", "nan", "inf", "1e999"}) {
    EXPECT_EQ(ParseDouble(bad), std::nullopt) << bad;
  }
}

TEST(Text, DecodesByTheByteOrderMark) {
  EXPECT_EQ(DecodeText("plain é"), "plain é");
  EXPECT_EQ(DecodeText("\xEF\xBB\xBFx"), "x");
  EXPECT_EQ(DecodeText("\xFF\xFEx\0\xE9\0\x3D\xD8\x15\xDC"s), "xé🐕");
  EXPECT_EQ(DecodeText("\xFE\xFF\0x\0\xE9\xD8\x3D\xDC\x15"s), "xé🐕");
}

TEST(Text, HalfASurrogatePairSwallowsNothing) {
  EXPECT_EQ(DecodeText("\xFF\xFE\x3D\xD8x\0"s), "\uFFFDx");
  EXPECT_EQ(DecodeText("\xFF\xFE\x15\xDCx\0\x3D\xD8"s), "\uFFFDx\uFFFD");
}

TEST(Text, SpellsOutWhatIsNotUtf8) {
  EXPECT_EQ(ValidUtf8("é€🐕\0\x1b"s), "é€🐕\0\x1b"s);
  EXPECT_EQ(ValidUtf8("x\xffy"), R"(x\xffy)");
  EXPECT_EQ(ValidUtf8("\xE2\x82"), R"(\xe2\x82)") << "cut short";
  EXPECT_EQ(ValidUtf8("\xC0\xAF\xE0\x80\xAF"), R"(\xc0\xaf\xe0\x80\xaf)") << "overlong";
  EXPECT_EQ(ValidUtf8("\xED\xA0\x80"), R"(\xed\xa0\x80)") << "a surrogate";
  EXPECT_EQ(ValidUtf8("\xF4\x90\x80\x80"), R"(\xf4\x90\x80\x80)") << "beyond Unicode";
}

TEST(Text, EncodesTheEdgesOfEachLength) {
  std::string text;
  for (const char32_t c : U"\x7F\x80\x7FF\x800\xFFFF\x10000\x10FFFF") AppendUtf8(text, c);
  EXPECT_EQ(text, "\x7F\u0080\u07FF\u0800\uFFFF\U00010000\U0010FFFF\0"s);
  EXPECT_EQ(ValidUtf8(text), text);
}

TEST(Text, PrintableCannotSteerATerminal) {
  EXPECT_EQ(Printable("\x1b[1;31mred\x1b[0m\x1b[K"), "red");
  EXPECT_EQ(Printable("\x1b]0;title\a"), R"(\x1b]0;title\x07)");
  EXPECT_EQ(Printable("\0\x7f\u009b\uFFFF"s), R"(\x00\x7f\xc2\x9b\xef\xbf\xbf)");
  EXPECT_EQ(Printable("10%\r20%\r\ndone\tok"), "10%\n20%\ndone\tok");
  EXPECT_EQ(OneLine("a\r\nb\tc"), "a b c");
}

TEST(Text, EllipsizeCountsCharacters) {
  EXPECT_EQ(Ellipsize("ééééé", 5), "ééééé");
  EXPECT_EQ(Ellipsize("éééééé", 5), "éé...");
  EXPECT_EQ(Ellipsize("abcd", 3), "...");
  EXPECT_EQ(Ellipsize("abcd", 2), "..");
  EXPECT_EQ(Ellipsize("abcd", 0), "");
}

TEST(Text, Words) {
  EXPECT_EQ(Plural(0, "test"), "0 tests");
  EXPECT_EQ(Plural(1, "test"), "1 test");
  EXPECT_EQ(Plural(2, "process"), "2 processes");
  EXPECT_EQ(Uppercase("a_z9é"), "A_Z9é");
}

TEST(Text, QuotesForAShell) {
  EXPECT_EQ(ShellQuote("test/a.py::T::test_x"), "test/a.py::T::test_x");
  EXPECT_EQ(ShellQuote(""), "''");
  EXPECT_EQ(ShellQuote("t[$HOME *]"), "'t[$HOME *]'");
  EXPECT_EQ(ShellQuote("it's\xff'"), "'it'\\''s\xff'\\'''");
}

TEST(Text, SuggestsOnlyWhatIsClose) {
  const std::vector<std::string> known = {"jobs", "stall_timeout", "test_timeout"};
  EXPECT_EQ(DidYouMean("stal_timeout", known), " Did you mean 'stall_timeout'?");
  EXPECT_EQ(DidYouMean("verbose", known), "");
  EXPECT_EQ(DidYouMean("jobs", {}), "");
}

// Shards of different releases must agree, and stored history must stay valid.
TEST(Text, TheHashNeverChanges) {
  EXPECT_EQ(StableHash(""), 0xed94a4756e62ee24U);
  EXPECT_EQ(StableHash("test_é.py::test_x"), 0xfe281366c2ffd1dU);
  EXPECT_EQ(StableHash("a", 7), 0x96ec49725c5316c4U);
}

}  // namespace
}  // namespace torchdog
