// Reads a CI log, in pieces of any size, and keeps only what it says of tests.
#pragma once

#include <optional>
#include <string_view>

#include "agent/import/account.h"
#include "agent/import/failure_report.h"
#include "agent/import/lines.h"
#include "agent/import/run_test_reader.h"
#include "agent/import/timeline.h"

namespace torchdog::importer {

class LogReader {
 public:
  // A silence of `silence_limit` is a hang. With nothing, the log's own pace decides.
  explicit LogReader(std::optional<Seconds> silence_limit = std::nullopt);
  LogReader(const LogReader&) = delete;
  LogReader& operator=(const LogReader&) = delete;

  void Add(std::string_view piece) { splitter_.Add(piece); }
  Account Finish(const std::string& name);

 private:
  void Read(const Line& line);
  bool ReadSessionLine(std::string_view line);
  bool ReadTestLine(std::string_view line);
  bool ReadMarks(std::string_view line);
  bool ReadModelLine(std::string_view line);
  void Take(const TestLine& line);
  void BelieveDoubtful();

  Account account_;
  Timeline timeline_;
  FailureReport report_{account_, timeline_};
  RunTestReader run_test_{account_, timeline_};
  LineSplitter splitter_;
  std::optional<TestLine> doubtful_;  // The running test's result, unless a surer one comes.
  bool unittest_ = false;
  std::string model_file_ = "accuracy/models";
};

}  // namespace torchdog::importer
