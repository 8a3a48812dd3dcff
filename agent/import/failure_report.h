// Reads the tracebacks that pytest and unittest print once their tests have run, and gives each to
// the try that it explains.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>

#include "agent/import/account.h"
#include "agent/import/timeline.h"

namespace torchdog::importer {

class FailureReport {
 public:
  FailureReport(Account& account, Timeline& timeline) : account_(account), timeline_(timeline) {}

  // Whether the lines that come now are the report's, and say nothing of what is running.
  bool is_quoting() const { return section_ != Section::kNone; }

  // Returns whether the line was a part of the report.
  bool Read(std::string_view line);
  void NoteFailure(const std::string& id);
  // From pytest's short summary.
  void Summarise(const TestLine& line);
  // The session is over.
  void Close();

 private:
  enum class Section { kNone, kFailures, kErrors, kReruns, kUnittest, kOther };
  struct Block {
    std::string headline;
    std::string id;  // If the heading gives it.
    Excerpt details;
    Excerpt output;
    bool in_output = false;
  };
  struct Orphan {
    std::shared_ptr<const Words> words;
    pb::Outcome outcome;
  };

  bool ReadBanner(std::string_view line);
  bool ReadUnittestHeading(std::string_view line);
  void ReadHeading(std::string_view heading);
  void EndBlock();
  Try* FailureOf(const std::string& id, bool first_unexplained);
  bool Explain(const std::string& id, Words words);

  Account& account_;
  Timeline& timeline_;
  Section section_ = Section::kNone;
  bool nested_ = false;  // The lines are another pytest's, which a test ran.
  std::optional<Block> block_;
  std::map<std::string, std::vector<std::string>> failed_;  // The session's ids, by headline.
  std::multimap<std::string, Orphan>
      orphans_;  // Without -v, a traceback comes before its test's id.
};

}  // namespace torchdog::importer
