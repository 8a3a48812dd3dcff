#include "common/quarantine/exchange.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "common/json.h"
#include "common/quarantine/scope.h"
#include "tests/common/quarantine/entries.h"
#include "tests/support/errors.h"

namespace torchdog::quarantine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAreArray;
using ExportRequest = pb::ExportQuarantineRequest;

pb::QuarantineChange Imported(const std::string& name, const std::string& text,
                              const std::vector<Entry>& known = {}) {
  pb::ImportQuarantineRequest file;
  file.set_name(name);
  file.set_text(text);
  return Import(file, known);
}

pb::QuarantineExport Exported(ExportRequest::Format format, const std::vector<Entry>& entries,
                              const std::string& torch = "") {
  ExportRequest request;
  request.set_format(format);
  request.set_torch(torch);
  return Export(request, entries, 100 * kDay);
}

std::vector<Entry> EntriesIn(const pb::QuarantineChange& change) {
  return {change.entries().begin(), change.entries().end()};
}

std::vector<std::string> WhatAndWhere(const pb::QuarantineChange& change) {
  std::vector<std::string> lines;
  for (const Entry& entry : change.entries()) {
    lines.push_back(Subjects(entry).front() + " @ " + DescribeScope(entry));
  }
  return lines;
}

constexpr const char* kSkipList = R"py("""Not this:
skip_tests = {}
"""
skip_tests: dict = {
    "common": {
        "nn": [
            # Off by one.
            # See https://example.com/a/issues/7.
            "test_a",
            'test_b',  # Too.

            r"test_c",
            # "test_old",
            # Slow.
            ("test_\x64"),
        ],
        "none": set(),
    },
    "gfx94": {"cuda": {"test_e"  # First.
                       "test_f", "test_a"}},
    "win": {"torch": ("test_g",)},
}
)py";

TEST(SkipList, IsReadAsPythonWouldReadIt) {
  const pb::QuarantineChange change = Imported("lists/pytorch_2.12.py", kSkipList);
  EXPECT_THAT(WhatAndWhere(change),
              ElementsAre("test_a @ torch=2.12", "test_b @ torch=2.12", "test_c @ torch=2.12",
                          "test_d @ torch=2.12", "test_etest_f @ arch=gfx94* torch=2.12",
                          "test_a @ arch=gfx94* torch=2.12", "test_g @ os=windows torch=2.12"));
  EXPECT_THAT(change.warnings(), ElementsAre(HasSubstr("line 19: is a comma missing?")));
  EXPECT_EQ(change.entries(1).reason(), "Off by one. See https://example.com/a/issues/7. Too.");
  EXPECT_EQ(change.entries(1).link(), "https://example.com/a/issues/7");
  EXPECT_EQ(change.entries(2).reason(), "In TheRock's pytorch_2.12.py, under common and nn");
  EXPECT_EQ(change.entries(3).reason(), "Slow.");
  EXPECT_TRUE(std::ranges::all_of(change.entries(), Skips));
  EXPECT_THAT(Imported("pytorch_2.12.py", kSkipList, EntriesIn(change)).entries(), IsEmpty());
}

TEST(SkipList, WarnsOfWhatPythonWouldDoOtherwise) {
  const pb::QuarantineChange change = Imported("generic.py", R"(
skip_tests = {"common": {"a": ["lost"], "a": ["kept", "x and y"]}, "arm": {"a": ["z"]}}
skip_tests["common"]["a"].append("more"))");
  EXPECT_THAT(WhatAndWhere(change), ElementsAre("kept @ "));
  EXPECT_THAT(change.warnings(),
              ElementsAre(HasSubstr("'a' is given twice"), HasSubstr("not one name"),
                          HasSubstr("'arm' is left out"), HasSubstr("line 3: whatever")));
}

TEST(SkipList, MayHoldNoCode) {
  const std::pair<std::string, const char*> cases[] = {
      {"x = 1", "no line 'skip_tests = {'"},
      {"skip_tests = {'common': {\n'a': load()}}", "line 2: cannot read 'load()}}'"},
      {"skip_tests = {'common': {'a': [f'x']}}", "cannot read"},
      {"skip_tests = {} | more", "cannot read '| more'"},
      {"skip_tests = {'common': {'a': ['x'", "ends too soon"},
      {"skip_tests = {'common': {'a': 'test_x'}}", "expected a list or a set"},
      {"skip_tests = {'common': ['test_x']}", "expected a dict"},
      {"skip_tests = " + std::string(100'000, '['), "cannot read"}};
  for (const auto& one : cases) {
    EXPECT_THAT(ErrorOf([&] { Imported("generic.py", one.first); }), HasSubstr(one.second));
  }
}

TEST(SkipList, SurvivesARoundTrip) {
  const pb::QuarantineChange first = Imported("pytorch_2.12.py", kSkipList);
  const auto file = Exported(ExportRequest::FORMAT_THEROCK, EntriesIn(first), "2.12");
  EXPECT_THAT(file.warnings(), IsEmpty());
  EXPECT_THAT(WhatAndWhere(Imported("pytorch_2.12.py", file.text())),
              UnorderedElementsAreArray(WhatAndWhere(first)));
  EXPECT_EQ(Exported(ExportRequest::FORMAT_THEROCK, EntriesIn(first), "2.13").text(),
            "skip_tests = {\n}\n");
}

TEST(SkipList, WarnsOfWhatItCannotSay) {
  const auto file =
      Exported(ExportRequest::FORMAT_THEROCK,
               {EntryWith("id: a, keywords: both, arch: gfx110X-all, os: windows, action: skip"),
                EntryWith("id: b, tests: ['test_nn.py::T::test_x*', 'a*b'], action: skip"),
                EntryWith("id: c, signature: 'v1 hang'"),
                EntryWith("id: d, keywords: old, expires: 1970-01-01"),
                EntryWith("id: e, keywords: new, torch: '>=2.12'"),
                EntryWith("id: f, keywords: apple, os: macos")});
  EXPECT_THAT(WhatAndWhere(Imported("generic.py", file.text())),
              ElementsAre("test_x @ ", "both @ arch=gfx110*"));
  EXPECT_THAT(file.warnings(),
              ElementsAre(HasSubstr("c: left out"), HasSubstr("d: left out"), HasSubstr("mute"),
                          HasSubstr("a: a skip list cannot also say os=windows"),
                          HasSubstr("has 'test_x' in its id"), HasSubstr("'a*b' is left out"),
                          HasSubstr("no job where os=macos"), HasSubstr("1 is left out")));
}

TEST(DisabledTests, AreReadAndWrittenInBothForms) {
  const Json published = Json::parse(R"j({
    "test_a (__main__.A)": ["1", "https://example.com/issues/1", []],
    "test_b (__main__.B)": ["2", "https://example.com/issues/2", ["linux", "rocm", "windows"]],
    "test_c (__main__.C)": ["3", "https://example.com/issues/3", ["slow", "xpu"]]})j");
  Json for_tests = published;
  for (Json& value : for_tests) value.erase(0);
  for (const Json& form : {published, for_tests}) {
    const pb::QuarantineChange change = Imported("disabled.json", form.dump());
    EXPECT_THAT(WhatAndWhere(change),
                ElementsAre("test_a (__main__.A) @ ", "test_b (__main__.B) @ os=linux,windows",
                            "test_b (__main__.B) @ rocm=*", "test_c (__main__.C) @ config=slow*",
                            "test_c (__main__.C) @ xpu=*"));
    EXPECT_THAT(change.warnings(), ElementsAre(HasSubstr("'xpu'"), HasSubstr("'slow'")));
    EXPECT_EQ(Json::parse(Exported(ExportRequest::FORMAT_PYTORCH, EntriesIn(change)).text()),
              for_tests);
    const auto file = Exported(ExportRequest::FORMAT_PYTORCH_CONDENSED, EntriesIn(change));
    EXPECT_EQ(Json::parse(file.text()), published);
    EXPECT_THAT(file.warnings(), IsEmpty());
  }
}

TEST(DisabledTests, AreNotWidenedByAnUnknownPlatform) {
  const auto change = Imported("d.json", R"j({"t (__main__.A)": ["", ["beos"]], "t": ["", []]})j");
  EXPECT_THAT(change.entries(), IsEmpty());
  EXPECT_THAT(change.warnings(), ElementsAre(HasSubstr("'beos'"), HasSubstr("t: it is left out")));
  EXPECT_THAT(ErrorOf([] { Imported("slow.json", R"j({"t (__main__.A)": 2.5})j"); }),
              HasSubstr("should have an issue's link"));
}

TEST(DisabledTests, WarnOfWhatTheyCannotSay) {
  const auto file = Exported(
      ExportRequest::FORMAT_PYTORCH,
      {EntryWith("id: a, tests: 'a.py::A::test_a', arch: gfx942, os: linux, action: skip"),
       EntryWith("id: b, tests: ['b.py::B::test_b', 'test_c*'], torch: 2.9, action: skip")});
  EXPECT_EQ(Json::parse(file.text()).dump(),
            R"j({"test_a (__main__.A)":["",["rocm"]],"test_b (__main__.B)":["",[]]})j");
  EXPECT_THAT(file.warnings(),
              ElementsAre(HasSubstr("cannot say arch=gfx942 os=linux, so it is widened to rocm"),
                          HasSubstr("every platform"), HasSubstr("'test_c*' is left out")));
}

}  // namespace
}  // namespace torchdog::quarantine
