#include "common/display/gpu_text.h"

#include <gmock/gmock.h>

#include "agent/watchdog/diagnosis.h"
#include "common/display/incident_text.h"
#include "tests/support/trees.h"

namespace torchdog::frames {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr const char* kBusyGpu = R"(gpu {
  status: STATUS_BUSY source: 'rocgdb'
  agents { id: '41' name: 'Big GPU' arch: 'gfx942' location: '05:00.0' }
  queues { id: '1:2' type: 'HSA' read: 3 write: 5 }
  dispatches { kernel: 'ns::scan<4>' grid: '[512]' workgroup: '[64]' }
  waves { kernel: 'ns::scan<4>' count: 3000 example: 'Wave 1'
          frames { function: 'poll' file: '/s/scan.hip' line: 5 offset: 16 }
          frames { function: 'ns::scan<4>' offset: 32 } } })";

Style GpuStyle(bool brief) { return {.rules = &Rules(), .brief = brief}; }

pb::Incident StallOnGpu(const pb::Thread& thread, const std::string& fields) {
  auto incident = With(pb::Incident(), "test: 'test_a.py::test_x' phase: PHASE_CALL " + fields);
  *incident.mutable_snapshot() =
      Tree({With(Worker({thread, Blocked({Python("other")})}), kBusyGpu)});
  DiagnoseStall(Rules(), {kWorker}, incident);
  return incident;
}

TEST(GpuText, TheKernelIsInTheHeadlineAndItsFramesFollowTheStuckThread) {
  const pb::Incident incident =
      StallOnGpu(Running({Hip("hipStreamSynchronize")}), "kind: KIND_HANG");
  EXPECT_EQ(incident.signature(), "v1 hang: kernel ns::scan");
  EXPECT_EQ(Headline(incident, GpuStyle(true)),
            "HANG in test_a.py::test_x (call): GPU wait, kernel ns::scan");
  EXPECT_THAT(FormatIncident(incident, GpuStyle(true)), HasSubstr(R"(libamdhip64.so.7
  GPU of process 10, busy, as rocgdb saw it:
    3000 waves of ns::scan<4>:
      poll         scan.hip:5
      ns::scan<4>  0x20
    Launched ns::scan<4> with grid [512], group [64]
  Thread 11)"));
  EXPECT_THAT(FormatIncident(incident, GpuStyle(false)),
              HasSubstr("Queue 1:2 (HSA): 2 packets pending\n    Device 41: Big GPU (gfx942)"));
}

TEST(GpuText, AKernelThatASlowTestDoesNotWaitForIsNotBlamed) {
  EXPECT_EQ(StallOnGpu(Running({Python("step")}), "kind: KIND_TIMEOUT").signature(),
            "v1 timeout: step");
  EXPECT_EQ(StallOnGpu(Running({Hip("hipMemcpy")}), "kind: KIND_TIMEOUT").kernel(), "ns::scan");
}

TEST(GpuText, ACrashBlamesOnlyAKernelThatFaulted) {
  auto incident = With(pb::Incident(), "kind: KIND_CRASH");
  *incident.mutable_snapshot() = Tree({With(With(Worker({Running({Native("f")})}), kBusyGpu),
                                            "fault { signal: 'SIGABRT' tid: 10 }")});
  DiagnoseCrash(Rules(), "", incident);
  EXPECT_EQ(incident.signature(), "v1 crash SIGABRT: f");
  incident.mutable_snapshot()->mutable_processes(0)->mutable_gpu()->mutable_waves(0)->set_exception(
      "TRAP");
  DiagnoseCrash(Rules(), "", incident);
  EXPECT_EQ(incident.signature(), "v1 crash SIGABRT: kernel ns::scan");
  incident.set_output("Kernel Name: _Z4fillPf\n");
  DiagnoseCrash(Rules(), "", incident);
  EXPECT_EQ(incident.signature(), "v1 crash SIGABRT: kernel fill");
}

TEST(GpuText, UnavailableIsNotIdle) {
  const std::string text = FormatGpuState(
      With(Worker({}), "gpu { status: STATUS_UNAVAILABLE gaps: 'no rocgdb' }"), GpuStyle(true));
  EXPECT_EQ(text, "  GPU of process 10, unavailable:\n    (no rocgdb)\n");
}

TEST(GpuText, TheDriversWorstMessageIsNeverCut) {
  pb::Snapshot snapshot;
  for (int i = 0; i < 20; ++i) snapshot = With(snapshot, "driver_log { text: 'fault' count: 3 }");
  snapshot = With(snapshot, "driver_log { text: 'lost' hardware: true }");
  const std::string text = FormatDriverLog(snapshot, GpuStyle(true));
  EXPECT_THAT(text, HasSubstr("    lost <- points at the machine\n    fault (and 2 like it)\n"));
  EXPECT_THAT(text, HasSubstr("... 13 more"));
  EXPECT_THAT(FormatDriverLog(snapshot, GpuStyle(false)), Not(HasSubstr("more")));
}

TEST(GpuText, TheOddRankComesFirst) {
  pb::Snapshot snapshot;
  const auto add = [&](std::uint32_t rank, const std::string& fields) {
    *snapshot.add_collectives() = With(pb::Collective(), "name: 'sum' group: 'g' " + fields);
    snapshot.mutable_collectives()->rbegin()->set_rank(rank);
  };
  for (const std::uint32_t rank : {0U, 1U, 2U}) {
    add(rank, "sequence: 1 state: 'completed'");
    if (rank == 2) break;
    add(rank,
        "sequence: 2 state: 'started' frames { file: '/x/torch/distributed/c.py' } "
        "frames { function: 'step' file: '/t.py' line: 4 }");
    add(rank, "sequence: 3 state: 'scheduled'");
  }
  EXPECT_EQ(FormatCollectives(snapshot, GpuStyle(true)),
            "  Where each rank is, from PyTorch's flight recorder:\n"
            "    Rank 2: sum #1 of group g, completed\n"
            "    Ranks 0, 1: sum #2 of group g, started, from step (t.py:4)\n");
}

}  // namespace
}  // namespace torchdog::frames
