#include "agent/import/timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "agent/import/match.h"
#include "agent/import/test_names.h"
#include "common/ledger.h"
#include "common/test_id.h"
#include "common/text.h"

namespace torchdog::importer {
namespace {

constexpr std::size_t kMostRunning = 512;
constexpr std::size_t kLongestLastLine = 500;

}  // namespace

void Timeline::Hear(std::string_view line) {
  output_.Add(line);
  dump_.Read(line);
  if (in_session()) return;
  signalled_ = signalled_ || line.starts_with("KeyboardInterrupt") || line.starts_with("Terminate");
  if (stage_ != Stage::kIdle) return;
  error_.Read(line);
  if (!line.starts_with("Got exit")) last_line_ = line.substr(0, kLongestLastLine);
}

void Timeline::SetRoot(std::string_view rootdir) {
  root_ = rootdir;
  std::ranges::replace(root_, '\\', '/');
}

void Timeline::StartSession() {
  End({.kind = Ending::kNextProcess});
  OpenSession();
  stage_ = Stage::kCollecting;
  silence_.Forget();
}

void Timeline::OpenSession() {
  ++process_;
  stage_ = Stage::kTesting;
  running_.clear();
  last_of_worker_.clear();
  lost_.clear();
  marked_.clear();
  failed_.clear();
  unexplained_death_.reset();
  marked_file_.clear();
  named_ = failures_ = 0;
  parallel_ = listing_ = interrupted_ = totalled_ = explained_ = false;
}

void Timeline::Collected() {
  if (stage_ == Stage::kCollecting) stage_ = Stage::kTesting;
}

// Whatever looked fatal was not: a child's crash, or an exception that Windows let it handle.
void Timeline::Moved() {
  silence_.Progress();
  rumour_.reset();
  explained_ = false;
  // Another worker's result says nothing of the one that is dying.
  if (parallel_ && !dump_.empty()) return;
  dump_.Clear();
  output_.Clear();
}

void Timeline::StartTest(const std::string& id, bool bare) {
  if (totalled_ || stage_ == Stage::kGone) {
    if (!dump_.empty() || rumour_) End({.kind = Ending::kNextProcess});
    OpenSession();
  }
  stage_ = Stage::kTesting;
  explained_ = false;
  account_.Enter(id).expected = true;
  if (!parallel_) {
    // Ids with nothing between them are a list, such as --collect-only prints.
    listing_ = bare && named_ == 0 && (listing_ || !running_.empty());
    running_.clear();
  }
  if (listing_ || running_.size() == kMostRunning) return;
  if (std::ranges::find(running_, id, &Running::id) == running_.end()) {
    running_.push_back({id, last_, silence_.now()});
  }
}

bool Timeline::FinishTest(const TestLine& line) {
  if (totalled_ || stage_ == Stage::kGone) StartTest(line.id, false);
  const Result& result = *line.result;
  parallel_ = parallel_ || !line.worker.empty();
  listing_ = false;
  const bool goes_on = result.subtest || result.rerun;
  std::erase_if(running_, [&](const Running& one) { return !parallel_ || one.id == line.id; });
  stage_ = result.last && !goes_on && running_.empty() ? Stage::kReporting : Stage::kTesting;
  if (NameLost(line.worker, line.id)) return false;

  const std::string output = IsFailure(result.outcome) && !dump_.empty() ? output_.text() : "";
  Moved();
  const std::string previous = std::exchange(last_, line.id);
  if (!line.worker.empty() && last_of_worker_.size() < kMostRunning) {
    last_of_worker_[line.worker] = line.id;
  }
  if (result.outcome == pb::OUTCOME_UNSPECIFIED || line.id == subfailed_) {
    if (!result.subtest) subfailed_.clear();
    return false;
  }
  if (result.subtest) subfailed_ = IsFailure(result.outcome) ? line.id : subfailed_;
  if (result.subtest && subfailed_ != line.id) return false;

  // Two folders can give one id, and the other's pass is no retry.
  if (IsFailure(result.outcome) && !result.rerun) failed_.insert(line.id);
  if (!IsFailure(result.outcome) && failed_.contains(line.id)) {
    ++named_;
    return false;
  }

  // An error in teardown follows the test's own result.
  std::vector<Try>& tries = account_.Enter(line.id).tries;
  if (result.outcome == pb::OUTCOME_ERROR && !tries.empty() && tries.back().process == process_ &&
      (previous == line.id || parallel_) && !IsFailure(tries.back().outcome)) {
    tries.pop_back();
  }
  Try& added = Record(line.id, result);
  if (!output.empty()) added.said = account_.Keep({.output = output});
  return true;
}

Try& Timeline::Record(const std::string& id, const Result& result) {
  ++named_;
  if (IsFailure(result.outcome)) {
    ++failures_;
    troubled_files_.emplace(FileOfTest(id));
  }
  return account_.Add(id, {.outcome = result.outcome,
                           .duration_s = result.duration_s,
                           .time = silence_.now(),
                           .process = process_,
                           .said = account_.Keep({result.message})});
}

void Timeline::Confirm(const std::string& id, const Result& result) {
  const auto shows_it = [&](const Try& attempt) {
    return attempt.process == process_ &&
           (IsFailure(attempt.outcome) || !IsFailure(result.outcome));
  };
  if (result.outcome == pb::OUTCOME_UNSPECIFIED) return;
  if (std::ranges::any_of(account_.Enter(id).tries, shows_it)) return;
  if (totalled_) StartReport();
  Record(id, result);
}

void Timeline::Marks(const std::string& file, std::string_view marks, bool last) {
  if (totalled_) OpenSession();
  stage_ = last ? Stage::kReporting : Stage::kTesting;
  if (!file.empty()) marked_file_ = file;
  if (!marked_file_.empty()) {
    pb::Outcome& outcome = marked_.try_emplace(marked_file_, pb::OUTCOME_SKIPPED).first->second;
    if (Has(marks, ".") && !IsFailure(outcome)) outcome = pb::OUTCOME_PASSED;
    if (Has(marks, "E") || Has(marks, "F")) outcome = pb::OUTCOME_FAILED;
  }
  silence_.Progress();
}

void Timeline::StartReport() {
  if (totalled_) OpenSession();
  stage_ = Stage::kReporting;
}

void Timeline::EndSession(const Totals& totals) {
  if (totalled_ && stage_ != Stage::kIdle) OpenSession();
  if (totals.tests > named_) {
    account_.notes.insert(
        "it does not name all of its tests; add the job's JUnit files, or run pytest with -v");
  }
  for (const auto& [file, outcome] : marked_) {
    if (interrupted_ || troubled_files_.contains(file) || IsFailure(outcome)) continue;
    Record(file, {.outcome = outcome});
  }
  if (totals.failures > 0 && failures_ == 0 && lost_.empty()) {
    Record(file().empty() ? std::string(kUnknownFile) : file(),
           {.outcome = pb::OUTCOME_FAILED, .message = "Tests failed, and the log names none."});
  }
  stage_ = Stage::kReporting;
  totalled_ = true;
  if (interrupted_) return;
  running_.clear();
  parallel_ = false;
  Moved();
}

void Timeline::LoseWorker(const std::string& worker) {
  const bool timed_out = dump_.cause() == StackDump::Cause::kTimeout;
  Finding finding =
      Describe(timed_out ? pb::Incident::KIND_TIMEOUT : pb::Incident::KIND_CRASH,
               timed_out ? "pytest-timeout ended xdist's worker." : "xdist's worker died.");
  finding.how = dump_.how();
  finding.incident.set_phase(stage_ == Stage::kCollecting ? pb::PHASE_COLLECT : pb::PHASE_CALL);
  finding.incident.set_after_test(last_of_worker_[worker]);
  last_of_worker_.erase(worker);
  account_.Report(std::move(finding));
  if (lost_.size() < kMostRunning) lost_[worker] = account_.findings.size() - 1;
  dump_.Clear();
  output_.Clear();
}

bool Timeline::NameLost(const std::string& worker, const std::string& id) {
  const auto lost = lost_.extract(worker);
  if (!lost) return false;
  Finding& finding = account_.findings[lost.mapped()];
  finding.incident.set_test(id);
  Blame(finding);
  return true;
}

std::string Timeline::file() const {
  if (!shown_file_.empty() || open_files_.empty()) return shown_file_;
  return *open_files_.begin() == *open_files_.rbegin() ? *open_files_.begin() : "";
}

void Timeline::OpenFile(const std::string& file) {
  buffered_ = true;
  explained_ = false;
  if (open_files_.size() < kMostRunning) open_files_.insert(file);
  silence_.Forget();
}

void Timeline::CloseFile(const std::string& file) {
  buffered_ = true;
  if (const auto open = open_files_.find(file); open != open_files_.end()) open_files_.erase(open);
  if (!IsBusy() && dump_.empty()) stage_ = Stage::kIdle;
  explained_ = false;
  silence_.Forget();
}

void Timeline::ShowFile(const std::string& file) {
  End({.kind = Ending::kNextProcess});
  buffered_ = true;
  shown_file_ = file;
  stage_ = Stage::kIdle;
  explained_ = false;
  error_ = {};
  output_.Clear();
  silence_.Forget();
}

void Timeline::PassFile(const std::string& file) {
  CloseFile(file);
  if (account_.Enter(file).tries.empty()) Record(file, {.outcome = pb::OUTCOME_PASSED});
}

void Timeline::FailFile(const std::string& file, const std::string& signal) {
  if (IsBusy() || !dump_.empty()) {
    End(signal.empty() ? Ending{Ending::kExited, "exit 1"} : Ending{Ending::kKilled, signal});
    if (explained_) troubled_files_.insert(file);
  }
  if (troubled_files_.contains(file)) return;
  if (signal.empty()) {
    Record(file,
           {.outcome = pb::OUTCOME_ERROR,
            .message = "run_test.py says that the file failed, and the log does not say why."});
    return;
  }
  const std::string reason = fmt::format("The process that ran {} died of {}.", file, signal);
  Finding finding{.time = silence_.now(), .how = signal, .file = file};
  finding.incident.set_kind(pb::Incident::KIND_CRASH);
  finding.incident.set_phase(pb::PHASE_CALL);
  finding.incident.set_reason(reason);
  finding.incident.add_evidence("The log does not show that process's output.");
  account_.Report(std::move(finding));
  Record(file, {.outcome = pb::OUTCOME_CRASHED, .message = reason});
}

void Timeline::NameTimeout(const std::string& id) {
  const std::vector<Try>& tries = account_.Enter(id).tries;
  if (!tries.empty() && tries.back().outcome == pb::OUTCOME_TIMED_OUT) return;
  const bool unnamed = explained_ && !account_.findings.empty() &&
                       account_.findings.back().incident.kind() == pb::Incident::KIND_TIMEOUT &&
                       IsFileId(account_.findings.back().incident.test());
  if (!unnamed) {
    account_.Report(Describe(pb::Incident::KIND_TIMEOUT, "run_test.py says that it timed out."));
  }
  Finding& finding = account_.findings.back();
  finding.incident.set_test(id);
  finding.incident.set_phase(pb::PHASE_CALL);
  Blame(finding);
  explained_ = true;
}

}  // namespace torchdog::importer
