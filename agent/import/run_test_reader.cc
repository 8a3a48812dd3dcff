#include "agent/import/run_test_reader.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "agent/import/match.h"
#include "agent/import/test_names.h"
#include "common/ledger.h"
#include "common/text.h"

namespace torchdog::importer {
namespace {

// "nn/test_pooling" is nn/test_pooling.py.
std::string FileOfModuleName(const std::string& module) { return IdOfNode(module + ".py"); }

// Of "['a.py::x', 'a.py::y']".
std::vector<std::string> QuotedIds(std::string_view line) {
  static const RE2 kQuoted(R"re('([^']+::[^']+)'|"([^"]+::[^"]+)")re");
  std::vector<std::string> ids;
  re2::StringPiece rest(line.data(), line.size());
  for (std::string single, twofold; RE2::FindAndConsume(&rest, kQuoted, &single, &twofold);) {
    ids.push_back(IdOfNode(single + twofold));
  }
  return ids;
}

}  // namespace

bool RunTestReader::Read(std::string_view line) {
  constexpr std::string_view kShard = " items in this shard:";
  constexpr std::string_view kConsistent = "FAILED CONSISTENTLY: ";
  constexpr std::string_view kTimedOut = "TIMED OUT: ";
  if (line.starts_with("Running ") && Has(line.substr(0, 48), kShard)) {
    ReadListing(line.substr(line.find(kShard) + kShard.size()));
  } else if (line.starts_with(kConsistent)) {
    Convict(IdOfNode(line.substr(kConsistent.size())));
  } else if (line.starts_with(kTimedOut) && Has(line, "::")) {
    timeline_.NameTimeout(IdOfNode(line.substr(kTimedOut.size())));
  } else if (line.starts_with("The following tests failed consistently")) {
    for (const std::string& id : QuotedIds(line)) Convict(id);
  } else if (line.starts_with("The following tests failed and then succeeded")) {
    for (const std::string& id : QuotedIds(line)) Excuse(id);
  } else {
    return ReadFileLine(line);
  }
  return true;
}

bool RunTestReader::ReadFileLine(std::string_view line) {
  static const RE2 kStep(R"(^(Running|Finished|(?:FINISHED )?PRINTING LOG FILE of) ([\w/\\-]+))"
                         R"((?: \d+/\d+ (?:\.\.\.|\()| \.\.\. \[\d| \(\S+\.log\)))");
  static const RE2 kResult(
      R"(^([\w/\\-]+) \d+/\d+ (was successful|failed!)(?: Received signal: (SIG\w+))?)");
  static const RE2 kOldFailure(
      R"(^((?:[\w-]+[/\\])*test_[\w-]+) (failed!)(?: Received signal: (SIG\w+))?$)");
  std::string word;
  std::string module;
  std::string signal;
  if (Has("RFP", line.substr(0, 1)) && Match(line, kStep, &word, &module)) {
    const std::string file = FileOfModuleName(module);
    after_success_ = false;
    if (word == "Running") {
      timeline_.OpenFile(file);
    } else if (word == "Finished") {
      timeline_.CloseFile(file);
    } else {
      timeline_.ShowFile(word.starts_with("FINISHED") ? "" : file);
    }
    return true;
  }
  if (!Has(line, " was successful") && !Has(line, " failed!")) return false;
  if (!Match(line, kResult, &module, &word, &signal) &&
      !Match(line, kOldFailure, &module, &word, &signal)) {
    return false;
  }
  after_success_ = word == "was successful";
  if (after_success_) {
    timeline_.PassFile(FileOfModuleName(module));
    account_.notes.insert(
        "run_test.py does not show the tests of a file that passes; add the job's JUnit files");
  } else {
    timeline_.FailFile(FileOfModuleName(module), signal);
  }
  return true;
}

// Parameters can hold commas too, so only a file's name starts another id.
void RunTestReader::ReadListing(std::string_view ids) {
  std::string id;
  const auto enter = [&] {
    if (!Has(id, "::")) return;
    Test& test = account_.Enter(IdOfNode(Trim(id)));
    test.expected = test.expected || !after_success_;
  };
  for (const std::string_view part : Split(ids, ',')) {
    if (Has(part, ".py::")) {
      enter();
      id = part;
    } else {
      id.append(",").append(part);
    }
  }
  enter();
}

void RunTestReader::Convict(const std::string& id) {
  const std::vector<Try>& tries = account_.Enter(id).tries;
  if (!tries.empty() && IsFailure(tries.back().outcome)) return;
  timeline_.Record(id, {.outcome = pb::OUTCOME_FAILED});
}

void RunTestReader::Excuse(const std::string& id) {
  Test& test = account_.Enter(id);
  if (!test.HasFailed()) {
    timeline_.Record(id, {.outcome = pb::OUTCOME_FAILED});
    std::ranges::rotate(test.tries, test.tries.end() - 1);
  }
  if (IsFailure(test.tries.back().outcome)) timeline_.Record(id, {.outcome = pb::OUTCOME_PASSED});
}

}  // namespace torchdog::importer
