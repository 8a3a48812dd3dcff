#include "agent/cli/paging.h"
#include "agent/report/verdict_text.h"
#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

std::vector<Flag> VerdictFlags(const std::string& usual_baseline) {
  return RemoteFlags(
      {{"--baseline", "KEY", "The run to judge by; * stands for any text" + usual_baseline},
       {"--limit", "N", "Show N failures (default: 200; 0: all)"}});
}

pb::FindingList FetchFindings(Remote& remote, const Arguments& arguments) {
  pb::VerdictsRequest request;
  request.set_key(arguments.operands[0]);
  request.set_baseline(ValidUtf8(arguments.Last("--baseline")));
  return FetchPages<pb::FindingList>(remote, "ListVerdicts", request, arguments, 200,
                                     &pb::FindingList::mutable_findings);
}

int ShowVerdicts(const Arguments& arguments) {
  ExpectOperands(arguments, 1, 1, "verdicts KEY");
  Remote remote(arguments);
  const pb::FindingList list = FetchFindings(remote, arguments);
  remote.Show(list, FormatFindings(list, remote.style()));
  return kExitGreen;
}

int RunGate(const Arguments& arguments) {
  ExpectOperands(arguments, 1, 1, "gate KEY --baseline KEY");
  // By any earlier run, a pull request's own first try would excuse its second.
  if (arguments.Last("--baseline").empty()) {
    throw UsageError("name the runs to judge by, such as --baseline 'nightly-*'");
  }
  Remote remote(arguments);
  const pb::FindingList list = FetchFindings(remote, arguments);
  remote.Show(list, FormatFindings(list, remote.style()) + FormatGate(list, remote.style()));
  return list.gate();
}

}  // namespace

Command VerdictsCommand() {
  return {.name = "verdicts",
          .operands = "KEY",
          .summary = "Sort a run's failures into new, known, flaky, infrastructure and quarantined",
          .examples = R"(  torchdog verdicts --server ci.example.com:7878 nightly-20260531
  torchdog verdicts pr-1234 --baseline 'nightly-*')",
          .statuses = kRemoteStatuses,
          .flags = VerdictFlags(" (default: any earlier run)"),
          .run = ShowVerdicts};
}

Command GateCommand() {
  return {.name = "gate",
          .operands = "KEY",
          .summary = "Fail only if a run has a problem that its baseline lacks",
          .examples = "  torchdog gate --server ci.example.com:7878 pr-1234 --baseline 'nightly-*'",
          .statuses = R"(Exit status:
  0  nothing is new
  1  something is new, in a variant that is not marked as unstable
  2  wrong usage, or the server refuses
  3  the run is incomplete, or the server cannot be reached)",
          .flags = VerdictFlags(""),
          .run = RunGate};
}

}  // namespace torchdog
