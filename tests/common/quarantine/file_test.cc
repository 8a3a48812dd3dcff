#include "common/quarantine/file.h"

#include <gmock/gmock.h>

#include "tests/common/quarantine/entries.h"
#include "tests/support/errors.h"

namespace torchdog::quarantine {
namespace {

using testing::HasSubstr;

std::string WithoutIds(const std::string& text, const std::vector<std::string>& ids) {
  std::vector<Entry> entries;
  for (const std::string& id : ids) entries.emplace_back().set_id(id);
  return WithoutEntries(text, entries);
}

TEST(QuarantineFile, ReadsBackWhatItWrites) {
  const Entry entry = EntryWith(
      R"(tests: ["*a: #b", "null"], keywords: "123", signature: "v1 failure: assert # == '#'",
         torch: 2.10, labels: {image: "!=old*"}, link: "https://example.com/1#c",
         expires: 2027-01-31, probe_every: never, release_after: 7)");
  EXPECT_EQ(entry.where().at("torch"), "2.10");
  const std::vector<Entry> again = ParseYaml(ToYaml({&entry, 1}));
  ASSERT_EQ(again.size(), 1);
  EXPECT_EQ(again[0].DebugString(), entry.DebugString());
}

TEST(QuarantineFile, ReadsBackWhatWasPastedFromAPage) {
  Entry entry;
  entry.add_tests("test_add\u00a0(__main__.TestOps)\u00a0");
  entry.set_reason("see\u00a0there");
  Normalize(entry);
  EXPECT_EQ(entry.tests(0), "test_add (__main__.TestOps)");
  EXPECT_EQ(entry.reason(), "see there");
  EXPECT_EQ(ParseYaml(ToYaml({&entry, 1})).at(0).DebugString(), entry.DebugString());
}

TEST(QuarantineFile, NamesWhatIsWrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"tests: x", "must be a list"},
      {"\n- tests: x", "line 2: an entry needs a reason"},
      {"- reason: r", "needs tests, keywords or a signature"},
      {"- {test: x, reason: r}", "Did you mean 'tests'?"},
      {"- {tests: [], signature: 'v1 hang', reason: r}", "tests is empty"},
      {"- {tests: x, reason: r, action: drop}", "expected skip or mute"},
      {"- {signature: 'v1 hang', reason: r, action: skip}", "cannot skip"},
      {"- {signature: hipMalloc, reason: r}", "whole signature"},
      {"- {signature: 'v1 infra: runner lost', reason: r}", "machine's fault"},
      {"- {tests: x, reason: r, torch: '~=2.1'}", "torch is '~=2.1'"},
      {"- {tests: x, reason: r, torch: nightly}", "expected versions"},
      {"- {tests: x, reason: r, arch: '>gfx90a'}", "arch is"},
      {"- {tests: x, reason: r, os: win}", "expected linux, windows or macos"},
      {"- tests: x\n  reason: r\n  arch: != gfx942", "line 3: put quotes"},
      {"- {tests: x, reason: r, labels: {runner: a}}", "drain it"},
      {"- {tests: x, reason: r, link: 'javascript:1'}", "http or https"},
      {"- {tests: x, reason: r, id: a/b}", "an id may hold"},
      {"- {tests: x, reason: r}\n- {tests: x, reason: s}", "line 2: the entry at line 1"}};
  for (const auto& one : cases) {
    EXPECT_THAT(ErrorOf([&] { ParseYaml(one.first); }), HasSubstr(one.second));
  }
}

TEST(QuarantineFile, KeepsTheRestWhenItIsEdited) {
  const std::string head = "# Ours.\n";
  const std::string first = "  - {id: a, tests: x, reason: r}  # Mine.\n\n";
  const std::string second = "  # About b.\n  -\n    id: b\n    tests:\n    - y\n    reason: r\n\n";
  const std::string third = "  # About c.\n  - id: c\n    tests: z\n    reason: r\n";
  const std::string text = head + first + second + third;
  EXPECT_EQ(WithoutIds(text, {"a"}), head + second + third);
  EXPECT_EQ(WithoutIds(text, {"b"}), head + first + third);
  EXPECT_EQ(WithoutIds(text, {"a", "b"}), head + third);

  const std::vector entries = {EntryWith("id: b, tests: new"), EntryWith("id: d, tests: w")};
  const std::string tail = "\n    action: mute\n    reason: why\n    expires: never\n";
  EXPECT_EQ(WithEntries(text, entries), head + first + "  # About b.\n  - id: b\n    tests: new" +
                                            tail + "\n" + third + "\n  - id: d\n    tests: w" +
                                            tail);
  EXPECT_EQ(WithoutIds("# x\r\n- {id: a, tests: x, reason: r}", {"a"}), "# x\r\n");
  EXPECT_EQ(WithEntries("[]", entries), ToYaml(entries));
}

TEST(QuarantineFile, IsNotEditedIfThatWouldChangeOtherEntries) {
  const std::string text = "[{id: a, tests: x, reason: r}, {id: b, tests: y, reason: r}]";
  EXPECT_THAT(ErrorOf([&] { WithoutIds(text, {"b"}); }), HasSubstr("cannot be edited safely"));
}

}  // namespace
}  // namespace torchdog::quarantine
