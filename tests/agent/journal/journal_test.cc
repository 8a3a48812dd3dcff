#include "agent/journal/journal.h"

#include <gmock/gmock.h>

#include "agent/journal/recorder.h"
#include "tests/support/errors.h"
#include "tests/support/scoped.h"
#include "tests/support/story.h"

namespace torchdog {
namespace {

class JournalTest : public testing::Test {
 protected:
  JournalTest() {
    story_.StartWith({"a.py::x", "a.py::y"});
    story_.Try("a.py::x", pb::OUTCOME_FAILED).set_output(std::string(200, 'o'));
    story_.Hang("a.py::y");
    story_.Finish();
    JournalWriter writer(path_);
    for (const pb::Event& event : story_.events()) bounds_.push_back(writer.Append(event));
    writer.Flush();
    bytes_ = ReadFile(path_).value_or("");
    bounds_.push_back(bytes_.size());
  }

  // Reading `bytes` must give exactly the events that end at or before `sound`.
  void ExpectReadsUpTo(std::size_t sound, const std::string& bytes) {
    WriteFile(path_, bytes);
    std::size_t read = 0;
    const auto check = [&](const pb::Event& event, Position position) {
      EXPECT_EQ(position, bounds_.at(read));
      EXPECT_EQ(event.SerializeAsString(), story_.events().at(read++).SerializeAsString());
    };
    if (sound < bounds_[1]) {
      EXPECT_THAT(ErrorOf([&] { JournalReader(path_).ForEach(check); }),
                  testing::EndsWith("is not a torchdog journal, or is empty"));
      return;
    }
    const std::uint64_t lost = JournalReader(path_).ForEach(check);
    const Position end = *(std::ranges::upper_bound(bounds_, sound) - 1);
    EXPECT_EQ(bounds_.at(read), end) << sound;
    EXPECT_EQ(lost, bytes.size() - end) << sound;
  }

  ScopedFolder folder_;
  Path path_ = folder_.path() / "journal.pb";
  Story story_;
  std::vector<Position> bounds_;  // Where each event starts, and then the end.
  std::string bytes_;
};

TEST_F(JournalTest, SurvivesBeingCutAtAnyByte) {
  for (std::size_t size = 0; size <= bytes_.size(); ++size) {
    ExpectReadsUpTo(size, bytes_.substr(0, size));
  }
}

TEST_F(JournalTest, BelievesNoEventWithADamagedByte) {
  for (std::size_t at = 0; at < bytes_.size(); ++at) {
    for (const char flip : {'\x01', '\x80'}) {
      std::string damaged = bytes_;
      damaged[at] = static_cast<char>(damaged[at] ^ flip);
      ExpectReadsUpTo(at, damaged);
    }
  }
}

// After a power cut, a file can end in zeroes.
TEST_F(JournalTest, IgnoresRubbishAtTheEnd) {
  ExpectReadsUpTo(bytes_.size(), bytes_ + std::string(4096, '\0'));
  ExpectReadsUpTo(bytes_.size(), bytes_ + "\x0a\xff\xff\xff\xff\x07");
}

TEST_F(JournalTest, IsOneMessageToAnyProtobufReader) {
  pb::Journal journal;
  ASSERT_TRUE(journal.ParseFromString(bytes_));
  EXPECT_EQ(journal.events_size(), 7);
  EXPECT_EQ(journal.checksums_size(), 7);
  EXPECT_EQ(journal.events(4).incident().test(), "a.py::y");
}

TEST_F(JournalTest, ReadsEventsOfAnySizeInAnyOrder) {
  const Path path = folder_.path() / "large.pb";
  JournalWriter writer(path);
  std::map<std::size_t, Position> positions;
  for (const std::size_t size : {65'520U, 3U, 300'000U, 0U, 65'536U}) {
    pb::Event event;
    event.mutable_attempt()->set_output(std::string(size, 'o'));
    positions[size] = writer.Append(event);
  }
  writer.Flush();
  JournalReader reader(path);
  for (const auto& [size, position] : positions) {
    EXPECT_EQ(reader.At(position).attempt().output().size(), size);
  }
  EXPECT_THAT(ErrorOf([&] { reader.At(1); }), testing::EndsWith("changed while it was read"));
}

TEST_F(JournalTest, IsNeverWrittenOver) {
  EXPECT_EQ(ErrorOf<MachineError>([&] { const JournalWriter writer(path_); }),
            "cannot write " + path_.string() + ": File exists");
  EXPECT_EQ(ReadFile(path_), bytes_);
}

TEST_F(JournalTest, RefusesANewerFormat) {
  Story story;
  story.Start().set_format(kJournalFormat + 1);
  std::vector<std::string> warnings;
  EXPECT_THAT(ErrorOf([&] { ReadLedger(story.Write(folder_.path() / "new"), warnings); }),
              testing::HasSubstr("from a newer torchdog"));
}

TEST_F(JournalTest, RecordsBytesThatAreNotUtf8AndFlushesAnIncident) {
  const Path path = folder_.path() / "recorded.pb";
  Recorder recorder(path, [] { return Seconds(1.5); });
  pb::Event started;
  started.mutable_run_started()->add_pytest_args("caf\xe9");
  (*started.mutable_run_started()->mutable_labels())["runner"] = "\xff";
  recorder.Record(started);
  pb::Event hang;
  hang.mutable_incident()->mutable_snapshot()->add_processes()->add_threads()->set_name("\xe2\x82");
  recorder.Record(hang);

  std::vector<pb::Event> events;
  JournalReader(path).ForEach([&](const pb::Event& event, Position) { events.push_back(event); });
  ASSERT_EQ(events.size(), 2);
  EXPECT_EQ(events[0].run_started().pytest_args(0), R"(caf\xe9)");
  EXPECT_EQ(events[0].run_started().labels().at("runner"), R"(\xff)");
  EXPECT_EQ(events[1].incident().snapshot().processes(0).threads(0).name(), R"(\xe2\x82)");
  EXPECT_EQ(events[1].time_ms(), 1500);
  EXPECT_EQ(recorder.ledger().Labels().at("runner"), R"(\xff)");
}

}  // namespace
}  // namespace torchdog
