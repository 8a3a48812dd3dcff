#include "agent/import/log_reader.h"

#include <functional>
#include <utility>

#include "agent/import/match.h"
#include "agent/import/test_names.h"
#include "common/ledger.h"
#include "common/text.h"

namespace torchdog::importer {

LogReader::LogReader(std::optional<Seconds> silence_limit)
    : timeline_(account_, silence_limit), splitter_(std::bind_front(&LogReader::Read, this)) {}

Account LogReader::Finish(const std::string& name) {
  splitter_.Finish();
  report_.Close();
  timeline_.End({.kind = Ending::kEndOfLog});
  account_.is_log = true;
  account_.files[splitter_.hash()] = name;
  return std::move(account_);
}

void LogReader::Read(const Line& line) {
  const std::string_view text = line.text;
  account_.Saw(line.time);
  // A result is read first, since a dump that follows it on its line must outlive it.
  timeline_.Tick(line.time);
  const bool is_test = !report_.is_quoting() && ReadTestLine(text);
  if (!report_.is_quoting()) timeline_.Hear(text);

  const std::optional<Ending> ending = ParseEnding(text);
  if (ending && (!report_.is_quoting() || !ending->of_any_child)) {
    if (!ending->of_any_child) report_.Close();
    timeline_.End(*ending);
    return;
  }
  if (is_test || report_.Read(text) || ReadSessionLine(text) || run_test_.Read(text)) return;
  if (const std::optional<TestLine> summary = ParseSummaryLine(text)) {
    report_.Summarise(*summary);
  } else if (!ReadModelLine(text) && !timeline_.is_testing()) {
    account_.facts.Read(text);
  }
}

bool LogReader::ReadSessionLine(std::string_view line) {
  static const RE2 kCollected(R"(^(collecting \.\.\. )?collected \d+ item)");
  static const RE2 kWorkers(R"(^(\d+ workers? \[\d+ item|gw0 \[\d+\]|scheduling tests via ))");
  static const RE2 kLost(R"(\[(gw\d+)\] node down: )");
  static const RE2 kScript(R"(python[\d.]*(?:\.exe)? +(?:-\w+ +)*(\S*test_\w+\.py)\b)");
  constexpr std::string_view kRoot = "rootdir: ";
  std::string word;
  if (line.ends_with("==") && Has(line, "= test session starts =")) {
    doubtful_.reset();
    timeline_.StartSession();
  } else if (const std::optional<Totals> totals = ParseTotals(line)) {
    BelieveDoubtful();
    report_.Close();
    timeline_.EndSession(*totals);
  } else if (BannerText(line, '!') == "KeyboardInterrupt") {
    timeline_.Interrupt();
  } else if (line.starts_with("INTERNALERROR>") ||
             BannerText(line, '!').starts_with("_pytest.outcomes.Exit")) {
    account_.incomplete = "pytest stopped before the end of its tests";
  } else if (Has(line, "] node down: ") && Match(line, kLost, &word)) {
    timeline_.LoseWorker(word);
  } else if (!timeline_.in_session()) {
    if (Has(line, "python") && Has(line, "test_") && Match(line, kScript, &word)) {
      timeline_.SetScript(IdOfNode(word));
    }
    return false;
  } else if (line.starts_with(kRoot)) {
    timeline_.SetRoot(line.substr(kRoot.size(), line.find(", ") - kRoot.size()));
  } else if (Match(line, kWorkers)) {
    timeline_.Collected();
    timeline_.UseWorkers();
  } else if (Match(line, kCollected)) {
    timeline_.Collected();
  } else {
    return false;
  }
  return true;
}

bool LogReader::ReadTestLine(std::string_view line) {
  if (const std::optional<TestLine> pytest = ParsePytestLine(line)) {
    unittest_ = false;
    Take(*pytest);
    return true;
  }
  if (const std::optional<TestLine> unittest = ParseUnittestLine(line, timeline_.script())) {
    unittest_ = true;
    Take(*unittest);
    return true;
  }
  if (!timeline_.running().empty()) {
    const std::optional<Result> result =
        unittest_ ? ParseUnittestResult(line) : ParsePytestResult(line);
    if (result) Take({.id = timeline_.running(), .result = result});
    if (result) return true;
    if (doubtful_ && !BannerText(line, '=').empty()) BelieveDoubtful();
  }
  return ReadMarks(line);
}

void LogReader::Take(const TestLine& line) {
  if (doubtful_ && doubtful_->id != line.id) BelieveDoubtful();
  doubtful_.reset();
  if (!line.result || !line.result->certain) {
    timeline_.StartTest(line.id, line.bare);
    if (line.result) doubtful_ = line;
  } else if (timeline_.FinishTest(line) && IsFailure(line.result->outcome)) {
    report_.NoteFailure(line.id);
  }
}

void LogReader::BelieveDoubtful() {
  std::optional<TestLine> line = std::exchange(doubtful_, {});
  if (!line || line->id != timeline_.running()) return;
  line->result->certain = true;
  Take(*line);
}

bool LogReader::ReadMarks(std::string_view line) {
  static const RE2 kWhole(R"(^(?:(\S+\.py) )?([.sFExXR]+) +\[ *(\d+)%\]$)");
  // The process may die, or print, in the middle of the line.
  static const RE2 kBegun(
      R"(^(\S+\.py)(?:$| ([.sFExXR]*?)(?:$|Fatal |Windows |Timeout |Memory |\+)))");
  std::string file;
  std::string marks;
  std::string percent;
  const bool whole = line.ends_with("%]") && Match(line, kWhole, &file, &marks, &percent);
  const bool may_begin = timeline_.is_testing() && timeline_.running().empty() && Has(line, ".py");
  if (!whole && (!may_begin || !Match(line, kBegun, &file, &marks))) return false;
  timeline_.Marks(file.empty() ? "" : IdOfNode(file), marks, percent == "100");
  return true;
}

// Each model is a test, named as `torchdog accuracy` names it.
bool LogReader::ReadModelLine(std::string_view line) {
  static const RE2 kExpected(
      R"(check_(?:accuracy|graph_breaks)\.py .*--expected[ =]\S*?((?:\brocm/)?[\w-]+)\.csv)");
  if (std::string suite; Has(line, "--expected") && Match(line, kExpected, &suite)) {
    model_file_ = "accuracy/" + suite;
    return true;
  }
  const std::optional<TestLine> model =
      timeline_.in_session() ? std::nullopt : ParseModelLine(line);
  if (!model) return false;
  // Two checks judge each model, and it must pass both.
  const std::string id = model_file_ + "::" + model->id;
  Test& test = account_.Enter(id);
  if (test.HasFailed()) return true;
  test.tries.clear();
  timeline_.Record(id, *model->result);
  return true;
}

}  // namespace torchdog::importer
