#include "common/display/incident_text.h"

#include <gmock/gmock.h>

#include "tests/support/trees.h"

namespace torchdog::frames {
namespace {

Style Brief() { return {.rules = &Rules(), .directory = "/src", .brief = true}; }

TEST(IncidentText, TheHeadlineSaysWhatAndWhere) {
  for (const auto& [fields, headline] : std::vector<std::pair<const char*, const char*>>{
           {"kind: KIND_HANG phase: PHASE_SETUP test: 'a.py::x' cause: CAUSE_GPU_WAIT",
            "HANG in a.py::x (setup): GPU wait"},
           {"kind: KIND_GPU_FAULT phase: PHASE_COLLECT test: 'a.py'",
            "GPU FAULT in a.py (collect)"},
           {"kind: KIND_CRASH phase: PHASE_STARTUP", "CRASH at start-up"},
           {"kind: KIND_HANG phase: PHASE_EXIT after_test: 'a.py::x' cause: CAUSE_DEADLOCK",
            "HANG at exit, after a.py::x: deadlock"},
           {"kind: KIND_INFRA phase: PHASE_CALL cause: CAUSE_SPIN", "INFRA in the command"},
           {"kind: KIND_HANG phase: PHASE_CALL after_test: 'a.py::x'",
            "HANG outside any test, after a.py::x"}}) {
    EXPECT_EQ(Headline(With(pb::Incident(), fields), Brief()), headline);
  }
}

TEST(IncidentText, OpensWithWhatAPersonNeeds) {
  auto incident = With(pb::Incident(), R"(
      kind: KIND_HANG phase: PHASE_CALL test: 'a.py::x' cause: CAUSE_CHILD pid: 20 tid: 20
      reason: 'No progress.' evidence: 'It was idle.' signature: 'v1 hang: load'
      chain {pid: 10 tid: 10 doing: 'waits for a child process'} chain {pid: 20 tid: 20 doing: 'polls'}
      command: 'pytest a.py::x' output: 'one\n\n::error::two')");
  *incident.mutable_snapshot() =
      Tree({Worker({AwaitingChild({Python("x")}, 20)}), Child(Running({Python("load")}))});
  EXPECT_EQ(FormatIncident(incident, Brief()), R"(HANG in a.py::x (call): waiting on a child
  No progress.
  It was idle.
  The chain of waits:
     process 10 waits for a child process
  -> process 20 polls

  Main thread of process 20, running:
    load  test_a.py:7
  Main thread of process 10, sleeping in wait4:
    x  test_a.py:7
  Processes:
    10  python
      20  python

  Output:
  | one
  |
  | ::error::two

  Signature:     v1 hang: load
  Run it again:  pytest a.py::x
)");
}

TEST(IncidentText, TheBriefFormOfACrashKeepsTheLastWordsButNotFaulthandlers) {
  const auto incident = With(pb::Incident(), R"(kind: KIND_CRASH tid: 10 output:
      'free(): invalid pointer\nFatal Python error: Aborted\n\nThread 0x1 (most recent call first):')");
  EXPECT_THAT(FormatIncident(incident, Brief()),
              testing::HasSubstr("  | free(): invalid pointer\n\n  Signature"));
  EXPECT_THAT(FormatIncident(incident, {.rules = &Rules()}),
              testing::HasSubstr("  | Fatal Python error: Aborted\n"));
}

TEST(IncidentText, AFailureShowsTheEndOfItsOutput) {
  pb::Attempt attempt = With(pb::Attempt(), "message: 'boom'");
  for (int i = 1; i <= 30; ++i) attempt.mutable_output()->append(std::to_string(i) + "\n");
  EXPECT_THAT(FormatFailure(attempt, Brief()),
              testing::StartsWith("  | boom\n  Output:\n  | ... 18 earlier lines\n  | 19\n"));
}

}  // namespace
}  // namespace torchdog::frames
