#include "agent/journal/run_folder.h"

#include <gmock/gmock.h>

#include "tests/support/errors.h"
#include "tests/support/scoped.h"
#include "tests/support/story.h"

namespace torchdog {
namespace {

RunFolder WritePassingRun(const Path& path, const std::string& test) {
  Story story;
  story.StartWith({test});
  story.Try(test, pb::OUTCOME_PASSED);
  story.Finish();
  return story.Write(path);
}

TEST(RunFolder, NothingOfAnEarlierRunIsOverwrittenUnasked) {
  for (const char* name : {"journal.pb", "results.json", "junit.xml", "incidents"}) {
    const ScopedFolder folder;
    WriteFile(folder.path() / name, "earlier");
    WriteFile(folder.path() / "notes.txt", "mine");
    EXPECT_EQ(ErrorOf([&] { RunFolder::Claim(folder.path(), false); }),
              folder.path().string() + " already holds " + name +
                  "; choose another --out, or add --overwrite");
    EXPECT_EQ(ReadFile(folder.path() / name), "earlier");
    RunFolder::Claim(folder.path(), true);
    EXPECT_EQ(ReadFile(folder.path() / name), std::nullopt);
    EXPECT_EQ(ReadFile(folder.path() / "notes.txt"), "mine");
  }
}

TEST(RunFolder, RunsStartedTogetherGetFoldersOfTheirOwn) {
  const ScopedFolder folder;
  const Path before = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  std::set<std::string> paths;
  for (int i = 0; i < 5; ++i) paths.insert(RunFolder::Claim("", false).path());
  std::filesystem::current_path(before);
  EXPECT_EQ(paths.size(), 5);
  EXPECT_THAT(paths, testing::Each(testing::StartsWith("torchdog-runs/")));
}

TEST(RunFolder, IsFoundByItselfOrByItsJournal) {
  const ScopedFolder folder;
  const RunFolder run = WritePassingRun(folder.path() / "run", "a.py::x");
  EXPECT_EQ(RunFolder::Find(run.path()).path(), run.path());
  EXPECT_EQ(RunFolder::Find(run.Journal()).path(), run.path());
  EXPECT_THAT(ErrorOf([&] { RunFolder::Find(folder.path()); }),
              testing::EndsWith("is not a run folder: it has no journal.pb"));
  EXPECT_THAT(ErrorOf([&] { RunFolder::Find(folder.path() / "typo"); }),
              testing::EndsWith("is not a run folder: it does not exist"));
}

TEST(RunFolder, MergesEachRunOnce) {
  const ScopedFolder folder;
  const RunFolder a = WritePassingRun(folder.path() / "a", "a.py::x");
  const RunFolder b = WritePassingRun(folder.path() / "b", "b.py::y");
  const RunFolder both = RunFolder::Claim(folder.path() / "both", false);
  both.Merge(std::vector{a, b});
  const RunFolder again = RunFolder::Claim(folder.path() / "again", false);
  again.Merge(std::vector{a, both, b});
  EXPECT_EQ(ReadFile(again.Journal()), ReadFile(both.Journal()));
  std::vector<std::string> warnings;
  EXPECT_EQ(ReadLedger(again, warnings).Counts().at(pb::OUTCOME_PASSED), 2);
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST(RunFolder, ATornJournalIsReadWithAWarning) {
  const ScopedFolder folder;
  const RunFolder run = WritePassingRun(folder.path(), "a.py::x");
  std::filesystem::resize_file(run.Journal(), std::filesystem::file_size(run.Journal()) - 1);
  std::vector<std::string> warnings;
  const Ledger ledger = ReadLedger(run, warnings);
  EXPECT_EQ(ledger.Counts().at(pb::OUTCOME_PASSED), 1);
  EXPECT_FALSE(ledger.runs().at(0).finished);
  EXPECT_THAT(warnings, testing::ElementsAre(testing::EndsWith(
                            "is torn or damaged: its last 13 bytes could not be read")));
}

}  // namespace
}  // namespace torchdog
