#include <fmt/core.h>
#include <gmock/gmock.h>

#include <sstream>

#include "agent/gpu_stacks/cuda_gdb.h"
#include "agent/gpu_stacks/debug_agent_report.h"
#include "agent/gpu_stacks/rocgdb.h"
#include "agent/gpu_stacks/waves.h"
#include "tests/agent/gpu_stacks/scripted_debugger.h"

namespace torchdog::gpu_stacks {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using Script = std::vector<std::pair<std::string, std::string>>;
using State = pb::GpuState;

std::string Shown(const pb::Frame& frame) {
  return fmt::format("{}|{}:{}|{}|{:#x}", frame.function(), frame.file(), frame.line(),
                     frame.module(), frame.offset());
}

std::vector<std::string> ShownWaves(const State& state) {
  std::vector<std::string> groups;
  for (const State::Waves& waves : state.waves()) {
    std::string text = fmt::format("{} {} [{}]", waves.count(), waves.kernel(), waves.exception());
    for (const pb::Frame& frame : waves.frames()) {
      text += fmt::format(" {}:{}", frame.function(), frame.line());
    }
    groups.push_back(text);
  }
  return groups;
}

TEST(Mi, ReadsNestedResultsAndSortsStreams) {
  const MiReply reply = ReplyFrom(R"(=thread-created,id="1"
~"caf\303\251 \"x\"\t\377\n"
&"warning: slow\n"
from a wrapper script
*stopped,frame={}
(gdb)
^done,stack=[frame={func="f",args=[]},frame={func="a,b={"}],sizes=["1","2"])");
  EXPECT_TRUE(reply.ok());
  EXPECT_EQ(reply.console, "café \"x\"\t\\xff\n");
  EXPECT_EQ(reply.log, "warning: slow\nfrom a wrapper script\n");
  EXPECT_EQ(reply.results["stack"].items.at(1)["func"].text, "a,b={");
  EXPECT_EQ(reply.results["sizes"].items.at(1).text, "2");
  EXPECT_EQ(reply.results["absent"]["too"].text, "");
}

TEST(Mi, RefusesAResultThatIsCutShortOrEndless) {
  const std::string whole = R"(^done,a=[{b="c\n"},{d=["e"]}])";
  for (std::size_t size = std::string("^done,").size(); size < whole.size(); ++size) {
    EXPECT_FALSE(ReplyFrom(whole.substr(0, size)).ok()) << size;
  }
  EXPECT_FALSE(ReplyFrom("^done,a=" + std::string(100'000, '[')).ok());
  EXPECT_EQ(ReplyFrom(R"(^error,msg="No.",code="x")").error, "No.");
}

TEST(GpuFrames, AreReadFromText) {
  EXPECT_EQ(Shown(FrameFromText("0x7f10 in scale (n=3, p=0x1 \"a (b)\") at /s/k.hip:12")),
            "scale|/s/k.hip:12||0x7f10");
  EXPECT_EQ(Shown(FrameFromText("void ns::k<4, F>(int, F) () from memory://7#offset=0x1&size=2")),
            "ns::k<4, F>|:0|memory://7#offset=0x1&size=2|0x0");
  EXPECT_EQ(Shown(FrameFromText("0x20 in wait<<<(2,1,1),(64,1,1)>>> () at k.py:3")),
            "wait|k.py:3||0x20");
  EXPECT_EQ(Shown(FrameFromText("0x30 in ?? ()")), "??|:0||0x30");
}

TEST(FoldWaves, PutsExceptionsFirstAndBoundsItsWork) {
  std::vector<Wave> waves;
  for (std::uint32_t i = 0; i < 5000; ++i) {
    pb::Frame frame = GpuFrame("spin");
    frame.set_offset(i < 4900 ? 8 : i);
    waves.push_back({.kernel = "k", .exception = i == 4999 ? "TRAP" : "", .frame = frame});
  }
  int backtraces = 0;
  State state;
  FoldWaves(waves, [&](const Wave&) { return ++backtraces, Frames(); }, state);
  EXPECT_EQ(backtraces, 8);
  ASSERT_EQ(state.waves_size(), 32);
  EXPECT_EQ(ShownWaves(state)[0], "1 k [TRAP] spin:0");
  EXPECT_EQ(ShownWaves(state)[1], "4900 k [] spin:0");
  EXPECT_THAT(state.gaps(), ElementsAre("left out: 69 more waves at 69 other places"));
}

// An idle GPU, but for what `script` says.
State Rocgdb(Script script) {
  const Script idle = {
      {"-target-attach 7", "^done"},
      {"-agent-info",
       R"mi(^done,agents=[{id="1.1",state="A",target-id="AMDGPU Agent (GPUID 41)",architecture="gfx942",name="Big GPU",location="0000:05:00.0"}])mi"},
      {"-queue-info", "^done,queues=[]"},
      {"-dispatch-info", "^done,dispatches=[]"},
      {"-thread-info", R"(^done,threads=[{id="1",target-id="process 7",frame={func="main"}}])"}};
  script.insert(script.end(), idle.begin(), idle.end());
  return ReadWithRocgdb(Scripted(script), 7);
}

constexpr const char* kOneDispatch =
    R"mi(^done,dispatches=[{target-id="AMDGPU Dispatch 1:2:3 (PKID 9)",grid=["512","1"],workgroup="[64,1]",kernel-function="void scan<float>(float*)"}])mi";

TEST(Rocgdb, ReadsMi) {
  const State state = Rocgdb(
      {{"-target-attach",
        Printed("Thread 4 \"python\" received signal SIGSEGV, Segmentation fault.")},
       {"-queue-info",
        R"mi(^done,queues=[{target-id="AMDGPU Queue 1:2 (QID 0)",type="HSA",read="9",write="12"},{target-id="AMDGPU Queue 1:3 (QID 1)",type="DMA"}])mi"},
       {"-dispatch-info", kOneDispatch},
       {"-thread-info",
        R"(^done,threads=[{id="2",target-id="AMDGPU Wave 1:2:3:1 (0,0,0)/0",frame={addr="0x10",func="poll",file="s.hip",line="5"}},)"
        R"({id="3",target-id="AMDGPU Wave 1:2:3:2 (1,0,0)/0",frame={addr="0x14",func="poll",file="s.hip",line="5"}},)"
        R"({id="4",target-id="AMDGPU Wave 1:2:3:3 (2,0,0)/0",frame={addr="0x14",func="poll",file="s.hip",line="5"}}])"},
       {"--thread 2",
        R"(^done,stack=[frame={func="poll",line="5"},frame={func="scan<float>",line="9"}])"}});
  EXPECT_EQ(state.status(), State::STATUS_BUSY);
  EXPECT_THAT(state.gaps(), IsEmpty());
  EXPECT_EQ(state.agents(0).ShortDebugString(),
            R"(id: "41" name: "Big GPU" arch: "gfx942" location: "0000:05:00.0" supported: true)");
  EXPECT_EQ(state.queues(0).ShortDebugString(), R"(id: "1:2" type: "HSA" read: 9 write: 12)");
  EXPECT_FALSE(state.queues(1).has_read());
  EXPECT_EQ(state.dispatches(0).ShortDebugString(),
            R"(id: "1:2:3" kernel: "scan<float>" grid: "[512,1]" workgroup: "[64,1]")");
  EXPECT_THAT(ShownWaves(state), ElementsAre("1 scan<float> [SIGSEGV] poll:5",
                                             "2 scan<float> [] poll:5 scan<float>:9"));
}

TEST(Rocgdb, FallsBackOnTheTextTables) {
  const State state = ReadWithRocgdb(
      Scripted(
          {{"-target-attach", "^done"},
           {"info agents",
            Printed(R"(  Id State Target Id  Architecture Device Name Cores Threads Location
* 1  A     AMDGPU Agent (GPUID 41) gfx90a  Some GPU 200 [A/B] 110 880 29:00.0
)")},
           {"info queues",
            Printed(R"(  1    AMDGPU Queue 1:1 (QID 0) DMA                 4096  0x00007f00
* 2    AMDGPU Queue 1:2 (QID 1) HSA (Multi)  3   5   1024  0x00007f10
)")},
           {"info dispatches",
            Printed(
                R"(* 1 AMDGPU Dispatch 1:2:1 (PKID 3) [64,1,1] - [32,1,1] B|As|Rs Add(float*, int)
  2 AMDGPU Dispatch 1:2:2 (PKID 4) [8,1,1] [2,1,1] [4,1,1] Aa|Ra mul(int)
  3 AMDGPU Dispatch 1:2:3 (PKID 5) [16] [8]        Ban()
)")},
           {"info threads",
            Printed(R"(  1 Thread 0x7f (LWP 7) "python" 0x1 in ?? () from libhsa-runtime64.so.1
* 5 AMDGPU Wave 1:2:1:1 (0,0,0)/(1,0,0)/0 "python"  Add (p=0x0, n=1) at add.hip:4
  6 AMDGPU Wave 1:1:?:2 (?,?,?)/?   0x7f20 in inner () at spin.hip:2
)")},
           {"thread apply 6 bt", Printed("\nThread 6 (AMDGPU Wave 1:1:?:2 (?,?,?)/?):\n"
                                         "#0  inner () at spin.hip:2\n"
                                         "#1  0x7f40 in outer (n=1) at spin.hip:8\n"
                                         "#2  0x0 in ?? ()\n")}}),
      7);
  EXPECT_THAT(state.gaps(), IsEmpty());
  EXPECT_EQ(state.agents(0).name(), "Some GPU 200 [A/B]");
  EXPECT_FALSE(state.queues(0).has_write());
  EXPECT_EQ(state.queues(1).write(), 5);
  std::vector<std::string> dispatches;
  for (const auto& it : state.dispatches()) {
    dispatches.push_back(it.kernel() + it.grid() + it.workgroup());
  }
  EXPECT_THAT(dispatches, ElementsAre("Add[64,1,1][32,1,1]", "mul[8,1,1][4,1,1]", "Ban[16][8]"));
  EXPECT_THAT(ShownWaves(state), ElementsAre("1 Add [] Add:4", "1 outer [] inner:2 outer:8 ??:0"));
}

TEST(Rocgdb, IsIdleOnlyIfItSawEverything) {
  EXPECT_EQ(Rocgdb({}).status(), State::STATUS_IDLE);
  const auto warning = [](const std::string& text) {
    return Script{{"-target-attach", "&\"warning: " + text + "\\n\"\n^done"}};
  };
  const std::vector<std::pair<Script, std::string>> cases = {
      {warning("unable to enable GPU debugging due to a restriction error"), "restriction"},
      {warning("At least one agent is busy (debugging may be enabled by another)"), "is busy"},
      {warning("os_agent_id 3: firmware version 40 is not supported"), "firmware"},
      {warning("runtime's r_debug::r_version 11 not supported"), "r_version"},
      {{{"-target-attach", R"(^error,msg="ptrace: Operation not permitted.")"}}, "not permitted"},
      {{{"-target-attach", kSilence}}, "no answer"},
      {{{"-thread-info", kSilence}}, "no answer"},
      {{{"-thread-info", "^error"}}, "could not list the threads"},
      {{{"-thread-info", "^error"}, {"info threads", Printed("AMDGPU Wave, anew")}},
       "unknown form"},
      {{{"-agent-info", "^done,agents=[]"}}, "found no GPU"},
      {{{"-agent-info", R"(^done,agents=[{state="U",architecture="gfx1103"}])"}}, "gfx1103"}};
  for (const auto& [script, reason] : cases) {
    const State state = Rocgdb(script);
    EXPECT_EQ(state.status(), State::STATUS_UNAVAILABLE) << reason;
    EXPECT_THAT(state.gaps(), ElementsAre(HasSubstr(reason)));
  }
}

TEST(Rocgdb, KeepsTheDispatchIfTheWavesNeverCome) {
  const State state = Rocgdb({{"-dispatch-info", kOneDispatch}, {"-thread-info", kSilence}});
  EXPECT_EQ(state.status(), State::STATUS_BUSY);
  EXPECT_EQ(state.dispatches(0).kernel(), "scan<float>");
  EXPECT_THAT(state.gaps(), ElementsAre("no answer"));
}

constexpr const char* kCudaOpening =
    "[Current focus set to CUDA kernel 3, grid 8, block (1,0,0), thread (0,0,0), device 0, sm 2, "
    "warp 0, lane 0]\n\nCUDA Exception: Warp Misaligned Address\n"
    "#0  0x7f00 in gather<<<(2,1,1),(96,1,1)>>> () at g.cu:6\n";

TEST(CudaGdb, ReadsKernelsAndFoldsThreadsIntoWarps) {
  const State state = ReadWithCudaGdb(
      Scripted(
          {{"target cudacore /c", Printed(kCudaOpening)},
           {"-cuda-info-devices",
            R"(^done,InfoCudaDevicesTable={body=[Row={device="0",name="Card",sm_type="sm_90"}]})"},
           {"-cuda-info-kernels",
            R"mi(^done,InfoCudaKernelsTable={body=[Row={kernel="3",gridDim="(2,1,1)",blockDim="(96,1,1)",invocation="gather(p=0x0)"}]})mi"},
           {"-cuda-info-threads kernel 3",
            R"mi(^done,CoalescedInfoCudaThreadsTable={body=[Row={current=" ",from_blockIdx="(0,0,0)",from_threadIdx="(0,0,0)",count="96",virtual_pc="0x80",filename="n/a",line="0"},)mi"
            R"mi(Row={current="*",from_blockIdx="(1,0,0)",from_threadIdx="(0,0,0)",count="1",virtual_pc="0x7f00",filename="g.cu",line="6"}]})mi"},
           {"cuda kernel 3 block (1,0,0) thread (0,0,0)", "^done"},
           {"-stack-list-frames",
            R"(^done,stack=[frame={func="load",line="6"},frame={func="gather"}])"}}),
      "/c");
  EXPECT_EQ(state.status(), State::STATUS_BUSY);
  EXPECT_THAT(state.gaps(), IsEmpty());
  EXPECT_EQ(state.agents(0).arch(), "sm_90");
  EXPECT_THAT(ShownWaves(state), ElementsAre("1 gather [Warp Misaligned Address] load:6 gather:0",
                                             "3 gather [] ??:0"));
}

TEST(CudaGdb, KeepsWhatItAnnouncedIfItSaysNoMore) {
  const State state =
      ReadWithCudaGdb(Scripted({{"target", Printed(kCudaOpening)}, {"-cuda", kSilence}}), "/c");
  EXPECT_THAT(ShownWaves(state), ElementsAre("1 gather [Warp Misaligned Address] gather:6"));
  EXPECT_THAT(state.gaps(), ElementsAre("no answer"));
}

TEST(CudaGdb, IsIdleOnlyIfItListedNoKernels) {
  const auto status = [](const Script& script) {
    return ReadWithCudaGdb(Scripted(script), "/c").status();
  };
  EXPECT_EQ(status({}), State::STATUS_UNAVAILABLE);
  EXPECT_EQ(status({{"target", "^done"}}), State::STATUS_UNAVAILABLE);
  EXPECT_EQ(status({{"target", "^done"},
                    {"devices", "^done,InfoCudaDevicesTable={body=[Row={}]}"},
                    {"kernels", "^done,InfoCudaKernelsTable={body=[]}"}}),
            State::STATUS_IDLE);
}

State AgentReport(const std::string& text) {
  std::istringstream stream(text);
  return ReadDebugAgentReport(stream);
}

TEST(DebugAgent, ReadsEachFormOfHeading) {
  const State state = AgentReport(std::string(3, '\0') + R"(wave_1: pc=0x10 (running)
scalar registers:
  s0: 00000001
Disassembly for function old_form(int*):
    code object: file:///a.out#offset=1&size=2
    loaded at: [0x0-0x90]
/src/old.cpp:
41        x = 1;
    0xc <+12>:    s_nop 0
40        while (*p);
 => 0x10 <+16>:    s_branch 1
77        after();
End of disassembly.
--------------------------------------------------------
wave_2: pc=0x20 (kernel_code_entry=0x0 <void k<A<1>, void (*)(int)>(A<1>)>, kernargs=0x5) (stopped, reason: TRAP|ECC_ERROR)
Disassembly for function callee:
End of disassembly.
wave_3: pc=0x30 (kernel_code_entry=0x0 <plain(int)>) (running)
wave_4: pc=0x30 (kernel_code_entry=0x0 <plain(int)>) (running)
wave_5: pc=0x40 (kernel_code_entry=not available) (running)
)");
  EXPECT_THAT(
      ShownWaves(state),
      ElementsAre("1 k<A<1>, void (*)(int)> [TRAP|ECC_ERROR] callee:0 k<A<1>, void (*)(int)>:0",
                  "2 plain [] plain:0", "1 old_form [] old_form:40", "1 ?? [] ??:0"));
  EXPECT_EQ(state.waves(2).frames(0).file(), "/src/old.cpp");
}

TEST(DebugAgent, NeverShowsThatAGpuIsIdle) {
  EXPECT_EQ(AgentReport("\n").status(), State::STATUS_UNAVAILABLE);
  EXPECT_EQ(AgentReport("rocm-debug-agent: error: no\n").status(), State::STATUS_UNAVAILABLE);
}

}  // namespace
}  // namespace torchdog::gpu_stacks
