#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "agent/import/test_names.h"
#include "agent/import/timeline.h"
#include "common/test_id.h"
#include "common/text.h"

namespace torchdog::importer {
namespace {

using Incident = pb::Incident;

bool HasFrame(const pb::Thread* thread, std::string_view function) {
  return thread != nullptr && std::ranges::find(thread->frames(), function, &pb::Frame::function) !=
                                  thread->frames().end();
}

// The line, as the end of a sentence.
std::string Quoting(const Ending& ending) {
  std::string_view words = ending.line;
  for (const std::string_view mark : {"##[error]", "Error: "}) {
    const std::size_t at = words.find(mark);
    if (at != std::string_view::npos) words.remove_prefix(at + mark.size());
  }
  return words.empty() ? "." : fmt::format(": \"{}\"", Ellipsize(words, 200));
}

std::string ScriptOf(const std::string& traceback) {
  const pb::Thread thread = ThreadOfTraceback(traceback);
  const bool is_whole =
      !thread.frames().empty() && thread.frames().rbegin()->function() == "<module>";
  return is_whole ? IdOfNode(Basename(thread.frames().rbegin()->file()))
                  : std::string(kUnknownFile);
}

}  // namespace

void Timeline::End(const Ending& ending) {
  if (ending.of_any_child) {
    if (!rumour_ && (IsBusy() || ending.kind == Ending::kKilled)) rumour_ = ending;
    return;
  }
  const bool outside_tests = stage_ == Stage::kIdle || stage_ == Stage::kGone;
  if (outside_tests && !signalled_ && !rumour_) silence_.KeepOnlyLastPause();
  const bool step_passed = ending.kind == Ending::kNextStep;
  const bool harmless =
      stage_ == Stage::kIdle && (step_passed || ending.kind == Ending::kNextProcess);
  if (harmless && dump_.Main() == nullptr) dump_.Clear();
  if (harmless && step_passed) dump_.Clear();
  if (const auto rumour = std::exchange(rumour_, {}); rumour && !harmless) Conclude(*rumour);
  Conclude(ending);

  has_steps_ = has_steps_ || step_passed;
  if (ending.of_step && ending.failed() && failed_step_.empty()) {
    failed_step_ = Quoting(ending);
    error_of_step_ = error_.words();
  }
  if (ending.kind == Ending::kEndOfLog) ConcludeLog();
  if (step_passed) {
    stage_ = Stage::kIdle;
    buffered_ = signalled_ = false;
    open_files_.clear();
    shown_file_.clear();
    error_ = {};
    output_.Clear();
    silence_.Forget();
  }
}

void Timeline::Conclude(const Ending& ending) {
  if (ending.kind == Ending::kCancelled || ending.kind == Ending::kRunnerLost) RetractDeath();
  const bool was_idle = stage_ == Stage::kIdle;
  if (cut_) {
    RefineHang();
  } else if (dump_.cause() == StackDump::Cause::kFatal) {
    Crash(dump_.how(), "");
  } else if (dump_.cause() == StackDump::Cause::kTimeout && dump_.Main() != nullptr) {
    TimeOut("pytest-timeout ended the process.");
  } else if (!dump_.gpu_fault().empty() && !IsSilent()) {
    Crash("SIGABRT", "");
  } else if (explained_) {
    // Several programs in turn report one death.
  } else if (ending.kind == Ending::kCancelled || ending.kind == Ending::kRunnerLost) {
    ConcludeCut(ending);
  } else if (ending.kind == Ending::kOverLimit) {
    TimeOut("run_test.py ended the process at its time limit" + Quoting(ending));
  } else if (ending.kind == Ending::kExited || ending.kind == Ending::kKilled) {
    ConcludeDeath(ending);
  } else {
    ConcludeUnannounced(ending);
  }
  // A cancelled pytest may still be printing.
  if (ending.kind == Ending::kCancelled && ending.of_step && cut_) return;
  if (!was_idle) stage_ = Stage::kGone;
  running_.clear();
  interrupted_ = false;
  dump_.Clear();
}

// A runner that is shutting down may report its step's exit status before it says why.
void Timeline::RetractDeath() {
  constexpr double kAtOnceS = 5;
  const std::optional<std::size_t> death = std::exchange(unexplained_death_, {});
  if (!death || *death + 1 != account_.findings.size()) return;
  const Finding& finding = account_.findings.back();
  if (silence_.now() - finding.time > kAtOnceS) return;
  if (!finding.incident.test().empty()) account_.Enter(finding.incident.test()).tries.pop_back();
  account_.findings.pop_back();
  explained_ = false;
  stage_ = Stage::kTesting;
}

void Timeline::ConcludeCut(const Ending& ending) {
  const bool tests_are_over = stage_ == Stage::kIdle && !buffered_ && !last_.empty();
  if (ending.kind == Ending::kCancelled && IsSilent() && !tests_are_over) return Hang(ending);
  const char* when = tests_are_over ? " after its tests" : " while it was still moving";
  if (silence_.now() == 0 || ending.kind == Ending::kRunnerLost) when = "";
  CutOff(ending.how, fmt::format("The job was cut off{}{}", when, Quoting(ending)));
  // A signal to one process need not be the end of the job.
  cut_ = ending.of_step || ending.of_any_child || !buffered_;
}

void Timeline::ConcludeDeath(const Ending& ending) {
  const bool killed = ending.kind == Ending::kKilled;
  // Whoever ends a process that has hung may use any signal, but hardly a fault.
  const bool from_outside = !killed || ending.how == "SIGKILL" || ending.how == "SIGABRT";
  if (from_outside && IsSilent() && (IsBusy() || (killed && stage_ == Stage::kReporting))) {
    Hang(ending);
  } else if (interrupted_) {
    CutOff("interrupted", "pytest was interrupted while it was still moving.");
  } else if (IsBusy() && !killed && dump_.cause() == StackDump::Cause::kSlow) {
    TimeOut("faulthandler's timeout ended the process.");
  } else if (killed || (IsBusy() && (!running_.empty() || (failures_ == 0 && ending.failed())))) {
    const std::size_t findings = account_.findings.size();
    Crash(ending.how, Quoting(ending));
    const bool may_be_asked = (!killed || ending.how == "SIGKILL") && silence_.now() != 0;
    if (may_be_asked && account_.findings.size() > findings) unexplained_death_ = findings;
  } else if (stage_ == Stage::kIdle && ending.failed() && !ending.of_step && !file().empty()) {
    Record(file(), {.outcome = pb::OUTCOME_ERROR}).said =
        account_.Keep(error_.words().value_or(Words{last_line_}));
  }
}

// Something else began, or the log ended, with no word of the process that was running.
void Timeline::ConcludeUnannounced(const Ending& ending) {
  const bool at_end = ending.kind == Ending::kEndOfLog;
  if (listing_ || (!IsBusy() && (!at_end || open_files_.empty()))) {
    if (at_end && !totalled_ && !listing_ && stage_ == Stage::kReporting) {
      account_.notes.insert("it ends before pytest's summary, so it may be truncated");
    }
  } else if (IsSilent()) {
    Hang(ending);
  } else if (interrupted_) {
    CutOff("interrupted", "pytest was interrupted while it was still moving.");
  } else if (dump_.cause() == StackDump::Cause::kSlow) {
    TimeOut("It ran past faulthandler's timeout, and the log shows no more of it.");
  } else if (at_end && stage_ == Stage::kTesting) {
    CutOff(kLogEnds, "The log ends before the tests do: it is truncated, or the job was cut off.");
  } else if (at_end) {
    account_.incomplete = "the log ends before the tests do, so it may be truncated";
  } else if (!running_.empty()) {
    Crash("", ".");
  } else {
    account_.incomplete = "a pytest session in the log has no end";
  }
}

// A program that is no test suite has at most its last error to show.
void Timeline::ConcludeLog() {
  if (!account_.HasResults()) {
    const std::optional<Words> words = has_steps_ ? error_of_step_ : error_.words();
    if (words) {
      account_.notes.insert("it names no test, so its last error stands for the program");
      Record(ScriptOf(words->details), {.outcome = pb::OUTCOME_FAILED}).said =
          account_.Keep(*words);
    }
  }
  if (!failed_step_.empty())
    account_.failed_step = "a step failed, and no test explains it" + failed_step_;
}

void Timeline::Crash(const std::string& how, const std::string& words) {
  std::string reason = fmt::format("The process died of {}", how);
  if (how.empty()) reason = "The process ended, unasked";
  if (how.starts_with("exit "))
    reason = fmt::format("The process exited with status {}, unasked", how.substr(5));
  if (how == "access violation") reason = "The process died of an access violation";
  Finding finding = Describe(Incident::KIND_CRASH, reason + (words.empty() ? "." : words));
  finding.how = how;
  Settle(std::move(finding));
}

void Timeline::TimeOut(const std::string& reason) {
  Settle(Describe(Incident::KIND_TIMEOUT, reason));
}

void Timeline::Hang(const Ending& ending) {
  const std::string pause = FormatDuration(Seconds(silence_.pause_s()));
  const std::string until = ending.line.empty() ? "." : ", until" + Quoting(ending).substr(1);
  Finding finding =
      Describe(Incident::KIND_HANG, fmt::format("The log was silent for {}{}", pause, until));
  finding.incident.set_silent_s(silence_.pause_s());
  // By the time that xdist's log falls silent, every worker that can finish has.
  std::vector<Running> stuck = running_;
  for (; stuck.size() > 1; stuck.pop_back()) {
    running_ = {stuck.back()};
    Settle(finding);
  }
  running_ = stuck;
  Settle(std::move(finding));
  hang_ = account_.findings.size() - 1;
  cut_ = ending.of_step && ending.kind == Ending::kCancelled;
}

void Timeline::CutOff(const std::string& how, const std::string& reason) {
  Finding finding = Describe(Incident::KIND_INFRA, reason);
  finding.how = how;
  Incident& incident = finding.incident;
  incident.set_after_test(last_);
  incident.set_phase(IsBusy() || buffered_ ? pb::PHASE_CALL
                     : last_.empty()       ? pb::PHASE_STARTUP
                                           : pb::PHASE_EXIT);
  if (silence_.now() == 0) {
    incident.add_evidence("The log has no timestamps, so a hang would look the same.");
  } else if (silence_.pause_s() >= 1) {
    incident.add_evidence(
        fmt::format("It had been silent for {}.", FormatDuration(Seconds(silence_.pause_s()))));
  }
  account_.Report(std::move(finding));
  explained_ = true;
  hang_.reset();
}

// The name of the test that hung can come after the cancellation: pytest flushes it as it dies, and
// a later step prints the logs that run_test.py was holding back.
void Timeline::RefineHang() {
  if (!hang_ || !IsBusy()) return;
  Finding& finding = account_.findings[*hang_];
  if (!finding.incident.test().empty()) return;
  Locate(finding);
  Blame(finding);
}

Finding Timeline::Describe(Incident::Kind kind, const std::string& reason) const {
  Finding finding{.time = silence_.now()};
  Incident& incident = finding.incident;
  incident.set_kind(kind);
  incident.set_reason(reason);
  incident.set_output(output_.text());
  *incident.mutable_snapshot() = dump_.Snapshot();
  if (const pb::Thread* blamed = dump_.Blamed()) incident.set_tid(blamed->tid());
  if (!dump_.gpu_fault().empty())
    incident.add_evidence("The GPU runtime said: " + dump_.gpu_fault());
  finding.gpu_fault = dump_.gpu_fault();
  return finding;
}

// Says which test it was in, or else as much as the log shows.
void Timeline::Locate(Finding& finding) const {
  Incident& incident = finding.incident;
  const pb::Thread* main = dump_.Main();
  const pb::Frame* frame = main != nullptr ? TestFrame(*main) : nullptr;
  const bool in_test = frame != nullptr && frame->function() != "<module>";
  const bool tearing_down = HasFrame(main, "pytest_runtest_teardown");
  const bool over = stage_ == Stage::kGone || (stage_ == Stage::kReporting && !interrupted_);
  incident.set_after_test(marked_file_.empty() ? last_ : "");
  incident.set_phase(HasFrame(main, "pytest_runtest_setup") ? pb::PHASE_SETUP : pb::PHASE_CALL);
  if (tearing_down) incident.set_phase(pb::PHASE_TEARDOWN);
  finding.file = marked_file_.empty() ? file() : marked_file_;

  if (!running_.empty()) {
    incident.set_test(running_[0].id);
    incident.set_after_test(running_[0].after);
  } else if (tearing_down && !incident.after_test().empty()) {
    // pytest prints a test's result before it tears the test down.
    const Test* before = account_.Neighbour(last_, -1);
    incident.set_test(last_);
    incident.set_after_test(before != nullptr && !before->tries.empty() ? before->id : "");
  } else if (in_test && (!over || !totalled_)) {
    const std::string id = IdOfFrame(*frame);
    finding.named_by_stack = id != last_;
    if (finding.named_by_stack) incident.set_test(id);
  } else if (over) {
    incident.set_phase(pb::PHASE_EXIT);
  } else if (stage_ == Stage::kCollecting || (stage_ == Stage::kIdle && !shown_file_.empty())) {
    incident.set_phase(pb::PHASE_COLLECT);
    incident.set_test(frame != nullptr ? FileOfFrame(frame->file()) : finding.file);
  } else if (stage_ == Stage::kIdle && !buffered_ && main == nullptr) {
    incident.set_phase(last_.empty() ? pb::PHASE_STARTUP : pb::PHASE_EXIT);
  }
}

std::string Timeline::IdOfFrame(const pb::Frame& frame) const {
  // The next parameters of the last test are in its class.
  const std::string_view name = NameOfTest(last_);
  if (name.starts_with(frame.function() + "[")) {
    return last_.substr(0, last_.size() - name.size()) + frame.function();
  }
  return fmt::format("{}::{}", FileOfFrame(frame.file()), frame.function());
}

std::string Timeline::FileOfFrame(const std::string& path) const {
  const std::string file = IdOfNode(path);
  for (const std::string_view known : {FileOfTest(last_), std::string_view(marked_file_)}) {
    if (!known.empty() && file.ends_with(fmt::format("/{}", known))) return std::string(known);
  }
  return !root_.empty() && path.starts_with(root_ + "/") ? IdOfNode(path.substr(root_.size() + 1))
                                                         : file;
}

void Timeline::Blame(Finding& finding) {
  const Incident& incident = finding.incident;
  if (!finding.file.empty()) troubled_files_.insert(finding.file);
  if (!incident.after_test().empty()) troubled_files_.emplace(FileOfTest(incident.after_test()));
  if (incident.test().empty()) return;
  Result result{.outcome = pb::OUTCOME_CRASHED, .message = incident.reason()};
  if (incident.kind() == Incident::KIND_HANG) result.outcome = pb::OUTCOME_HUNG;
  if (incident.kind() == Incident::KIND_TIMEOUT) result.outcome = pb::OUTCOME_TIMED_OUT;
  const auto running = std::ranges::find(running_, incident.test(), &Running::id);
  if (running != running_.end() && running->since != 0) {
    result.duration_s =
        static_cast<float>(std::max(silence_.now() - running->since, incident.silent_s()));
  }
  Record(incident.test(), result).has_incident = true;
}

void Timeline::Settle(Finding finding) {
  Locate(finding);
  finding.out_of_sight = finding.incident.test().empty() && buffered_ && stage_ == Stage::kIdle;
  if (finding.out_of_sight) {
    finding.incident.add_evidence("run_test.py shows a file's tests only once the file has ended.");
  }
  if (finding.out_of_sight && !open_files_.empty()) {
    const std::set<std::string> files(open_files_.begin(), open_files_.end());
    finding.incident.add_evidence(
        fmt::format("run_test.py was running {}.", fmt::join(files, ", ")));
  }
  Blame(finding);
  account_.Report(std::move(finding));
  explained_ = true;
}

}  // namespace torchdog::importer
