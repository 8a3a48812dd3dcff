#include "agent/import/diagnose.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "agent/import/match.h"
#include "agent/import/test_names.h"
#include "agent/import/traceback.h"
#include "agent/watchdog/diagnosis.h"
#include "common/kernel_name.h"
#include "common/ledger.h"
#include "common/signature.h"
#include "common/test_id.h"

namespace torchdog::importer {
namespace {

std::optional<pb::Incident::Kind> KindOfFailure(const Try& attempt, const ErrorFamilies& errors) {
  static const RE2 kAlarm(R"(^(Failed: )?Timeout \(?>[\d.]+s)");
  static const RE2 kLostWorker(
      R"(^(worker '\w+' crashed while running|.*running the test CRASHED with signal))");
  const std::string& message = attempt.words().message;
  if (attempt.outcome == pb::OUTCOME_HUNG) return pb::Incident::KIND_HANG;
  if (attempt.outcome == pb::OUTCOME_TIMED_OUT || Match(message, kAlarm))
    return pb::Incident::KIND_TIMEOUT;
  if (attempt.outcome == pb::OUTCOME_CRASHED || Match(message, kLostWorker))
    return pb::Incident::KIND_CRASH;
  if (errors.IsSticky(message)) return pb::Incident::KIND_GPU_FAULT;
  return std::nullopt;
}

Finding FindingOf(const Account& job, const Test& test, const Try& attempt,
                  pb::Incident::Kind kind) {
  const Words& words = attempt.words();
  Finding finding{.time = attempt.time,
                  .gpu_fault = kind == pb::Incident::KIND_GPU_FAULT ? words.message : ""};
  pb::Incident& incident = finding.incident;
  incident.set_kind(kind);
  incident.set_phase(pb::PHASE_CALL);
  incident.set_test(test.id);
  const Test* before = job.Neighbour(test.id, -1);
  if (before != nullptr && !before->tries.empty()) incident.set_after_test(before->id);
  incident.set_reason(words.message.substr(0, words.message.find('\n')));
  incident.set_output(words.output.empty() ? words.details : words.details + "\n" + words.output);
  pb::Thread thread = ThreadOfTraceback(words.details);
  if (thread.frames().empty()) return finding;
  thread.set_tid(1);
  incident.set_tid(1);
  *incident.mutable_snapshot()->add_processes()->add_threads() = std::move(thread);
  return finding;
}

void FindIncidentsInFailures(Account& job, const ErrorFamilies& errors) {
  // Once a context is dead, the rest of its process's tests fail in the same words.
  std::set<std::uint32_t> dead_contexts;
  for (Test& test : job.tests()) {
    if (IsFileId(test.id)) continue;
    for (Try& attempt : test.tries) {
      const auto kind = IsFailure(attempt.outcome) && !attempt.has_incident
                            ? KindOfFailure(attempt, errors)
                            : std::nullopt;
      if (!kind ||
          (kind == pb::Incident::KIND_GPU_FAULT && !dead_contexts.insert(attempt.process).second))
        continue;
      job.Report(FindingOf(job, test, attempt, *kind));
      attempt.has_incident = true;
      if (kind == pb::Incident::KIND_TIMEOUT) attempt.outcome = pb::OUTCOME_TIMED_OUT;
      if (kind == pb::Incident::KIND_CRASH) attempt.outcome = pb::OUTCOME_CRASHED;
    }
  }
}

const pb::Thread* BlamedThread(const pb::Incident& incident) {
  if (incident.tid() == 0 || incident.snapshot().processes().empty()) return nullptr;
  return &incident.snapshot().processes(0).threads(static_cast<int>(incident.tid()) - 1);
}

// With no stack, the place is all that tells one problem from another.
std::string PlaceOf(const Finding& finding) {
  const pb::Incident& incident = finding.incident;
  if (!incident.test().empty()) return "in " + incident.test();
  if (incident.phase() == pb::PHASE_EXIT) return "at exit";
  const bool same_file = finding.file.empty() || finding.file == FileOfTest(incident.after_test());
  if (!incident.after_test().empty() && same_file) return "after " + incident.after_test();
  return finding.file.empty() ? "before any test" : "in " + finding.file;
}

std::string SignatureOf(const Finding& finding, const FrameRules& rules) {
  const pb::Incident& incident = finding.incident;
  if (incident.kind() == pb::Incident::KIND_INFRA) return "v1 infra: " + finding.how;
  std::string bare = IncidentSignature(rules, incident, finding.how, nullptr);
  if (!incident.kernel().empty()) return bare;
  // A GPU fault is reported some time after the launch, wherever Python has got to by then.
  if (!finding.gpu_fault.empty() && !incident.family().empty())
    return fmt::format("{}: {}", bare, incident.family());
  const pb::Thread* thread = BlamedThread(incident);
  const std::string signature = IncidentSignature(rules, incident, finding.how, thread);
  const bool says_where = signature != bare && !signature.ends_with(": unspecified");
  const bool as_watched = thread != nullptr && incident.kind() == pb::Incident::KIND_CRASH;
  return says_where || as_watched ? signature : fmt::format("{}: {}", bare, PlaceOf(finding));
}

}  // namespace

void Diagnose(Account& job, const FrameRules& rules, const ErrorFamilies& errors) {
  FindIncidentsInFailures(job, errors);
  for (Finding& finding : job.findings) {
    pb::Incident& incident = finding.incident;
    if (incident.kind() != pb::Incident::KIND_INFRA) {
      incident.set_family(errors.OfFailure(finding.gpu_fault, "", incident.output()));
      incident.set_kernel(FaultingKernel(incident.output()));
    }
    if (incident.kind() == pb::Incident::KIND_GPU_FAULT) {
      DiagnoseGpuFault(finding.gpu_fault, incident);
    } else {
      incident.set_signature(SignatureOf(finding, rules));
    }
  }
}

}  // namespace torchdog::importer
