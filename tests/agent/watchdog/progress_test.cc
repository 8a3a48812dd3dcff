// What counts as progress, judged by when the watchdog ends the test.

#include <gtest/gtest.h>

#include <algorithm>

#include "tests/agent/watchdog/fake_guard.h"
#include "tests/support/trees.h"

namespace torchdog::frames {
namespace {

using Scenes = std::vector<std::pair<const char*, FakeGuard::Scene>>;

// The first sample, at 2 s, counts as progress. The stall timeout is 40 s.
constexpr const char* kStalled = "hang at 42s";
constexpr const char* kHealthy = "timeout at 10m";

void ExpectAll(const char* verdict, const Scenes& scenes) {
  for (const auto& [name, scene] : scenes) EXPECT_EQ(FakeGuard().Watch(scene), verdict) << name;
}

pb::Frame Caller() { return Python("test_x"); }

pb::Thread InGpuWait(double t, double step = 0) {
  // The wait counts its spins in a variable of its own.
  return Running({WithLocals(Hip("hipDeviceSynchronize"), t * 1000), Native("at::cuda::sync"),
                  WithLocals(Caller(), step)},
                 t);
}

// On something outside the tree, so that it is no certain deadlock.
pb::Thread OnSocket(const pb::Frame& frame = Caller(), double sleeps = 1) {
  return Waiting({frame}, "kind: KIND_IO call: 'recvfrom' untimed: true", sleeps);
}

pb::Process Tool(const pb::Thread& thread, double io_bytes = 0) {
  pb::Process process = Child(thread);
  process.clear_python();
  process.set_command(0, "tool");
  process.set_io_bytes(static_cast<std::uint64_t>(io_bytes));
  return process;
}

// subprocess.run with a timeout.
pb::Process Communicating(double t, double lines_read = 0) {
  pb::Thread thread = Sleeping({WithLocals(Library("_communicate", "subprocess.py"), lines_read),
                                Library("communicate", "subprocess.py"), Caller()},
                               300, t, "kind: KIND_IO call: 'poll' pids: 20");
  thread.set_sleeps(thread.sleeps() + static_cast<std::uint64_t>(lines_read));
  return Worker({thread});
}

TEST(Progress, WorkIsProgress) {
  ExpectAll(
      kHealthy,
      {{"Python code that computes", [](double t) { return Alone(Running({Caller()}, t)); }},
       {"native code that computes",
        [](double t) { return Alone(Running({Native("at::native::gemm"), Caller()}, t)); }},
       {"Python frames that move, at no cost",
        [](double t) {
          return Alone(OnSocket(Python("test_x", "/a.py", static_cast<std::uint32_t>(t / 10))));
        }},
       {"a loop that is fed slowly",
        [](double t) { return Alone(OnSocket(WithLocals(Caller(), t / 10), t / 10)); }},
       {"another thread that works",
        [](double t) { return Tree({Worker({Blocked({Caller()}), Running({}, t)})}); }},
       {"a compiler",
        [](double t) {
          return Tree({Worker({AwaitingChild({Caller()}, 20)}), Tool(Running({}, t))});
        }},
       {"children too short-lived to be seen",
        [](double t) {
          pb::Process worker = Worker({OnSocket()});
          worker.set_cpu_s(t / 2);
          return Tree({worker});
        }},
       {"a download",
        [](double t) {
          return Tree(
              {Worker({AwaitingChild({Caller()}, 20)}), Tool(Waiting({}, "kind: KIND_IO"), t)});
        }},
       {"a disk at work",
        [](double t) {
          return Alone(With(OnSocket(Caller(), t), "state: STATE_UNINTERRUPTIBLE"));
        }},
       {"a kernel compiled beneath the GPU runtime",
        [](double t) {
          return Alone(Running({Native("llvm::run", "libamd_comgr.so.3"), Hip("??"), Caller()}, t));
        }},
       {"a loop of short GPU waits", [](double t) { return Alone(InGpuWait(t, t)); }},
       {"Python code that a collective calls back",
        [](double t) { return Alone(Running({Python("hook"), AllReduce(), Caller()}, t)); }}});
}

TEST(Progress, SpinningInAWaitIsNot) {
  ExpectAll(
      kStalled,
      {{"a GPU wait", [](double t) { return Alone(InGpuWait(t)); }},
       {"a runtime without symbols",
        [](double t) { return Alone(Running({Libc("sched_yield"), Hip("??"), Caller()}, t)); }},
       {"a collective",
        [](double t) { return Alone(Running({Native("spin"), AllReduce(), Caller()}, t)); }},
       {"the runtime's event loop",
        [](double t) {
          const pb::Frame loop = WithLocals(Native("rocr::core::Runtime::AsyncEventsLoop"), t);
          return Tree({Worker({OnSocket(), Running({loop}, t)})});
        }},
       {"OpenMP's idle threads", [](double t) {
          const pb::Thread idle = Running({Native("gomp_team_barrier_wait_end")}, t);
          return Tree({Worker({OnSocket(), idle, idle})});
        }}});
}

TEST(Progress, TickingAndPollingAreNot) {
  ExpectAll(
      kStalled,
      {{"silence", [](double) { return Alone(OnSocket()); }},
       {"a ticking thread",
        [](double t) {
          pb::Thread ticker = Sleeping({WithLocals(Python("tick"), t)}, 1, t);
          ticker.set_cpu_s(t / 100);
          return Tree({Worker({Blocked({Caller()}), ticker})});
        }},
       {"polling, and counting the tries",
        [](double t) { return Alone(Sleeping({WithLocals(Caller(), t * 10)}, 0.1, t)); }},
       {"a timed wait armed again and again",
        [](double t) {
          return Alone(Sleeping({WithLocals(Caller(), t / 5)}, 5, t, "kind: KIND_LOCK"));
        }},
       {"a shell that polls with a new child each time",
        [](double t) {
          const auto pid = static_cast<std::uint32_t>(100 + t);
          return Tree({Worker({AwaitingChild({Caller()}, 20)}), Tool(AwaitingChild({}, pid), t),
                       Process(pid, 20, {Sleeping({}, 1, t)})});
        }},
       {"a stopped process",
        [](double) { return Alone(With(Thread({Caller()}), "state: STATE_STOPPED")); }},
       {"one endless uninterruptible sleep",
        [](double) { return Alone(With(OnSocket(), "state: STATE_UNINTERRUPTIBLE")); }}});
}

TEST(Progress, AWaitOnAChildIsAsHealthyAsTheChild) {
  ExpectAll(kHealthy, {{"a child that computes", [](double t) {
                          return Tree({Communicating(t), Child(Running({Python("work")}, t))});
                        }}});
  ExpectAll(
      kStalled,
      {{"a wedged child", [](double t) { return Tree({Communicating(t), Child(InGpuWait(t))}); }},
       {"a timed join of a wedged thread", [](double t) {
          const Frames joining = {Library("join", "threading.py"), Caller()};
          return Tree({Worker({Sleeping(joining, 300, t, "kind: KIND_LOCK"), InGpuWait(t)})});
        }}});
  // The second sample is the first to show that it was woken.
  ExpectAll("hang at 45s",
            {{"a child that prints as it polls", [](double t) {
                return Tree({Communicating(t, t * 10), Child(Sleeping({Python("poll")}, 0.1, t))});
              }}});
}

TEST(Progress, ASingleSleepIsExcusedIfItEndsInTime) {
  const auto sleep_then_compute = [](double length, bool absolute) {
    return [=](double t) {
      if (t >= length) return Alone(Running({Caller()}, t - length));
      pb::Thread thread = Sleeping({Caller()}, length, t);
      if (!absolute) {
        thread.mutable_wait()->clear_remaining_s();
        thread.mutable_wait()->set_timeout_s(length);
      }
      return Alone(thread);
    };
  };
  ExpectAll(kHealthy, {{"until a time", sleep_then_compute(590, true)},
                       {"for a time", sleep_then_compute(590, false)},
                       {"woken by signals, and resumed", [](double t) {
                          pb::Thread thread = Sleeping({Caller()}, 599, t);
                          thread.set_sleeps(static_cast<std::uint64_t>(t));
                          return Alone(thread);
                        }}});
  ExpectAll(kStalled, {{"until a time", sleep_then_compute(610, true)},
                       {"for a time", sleep_then_compute(610, false)}});
}

TEST(Progress, TheThirdLongSleepInOnePlaceIsPolling) {
  EXPECT_EQ(FakeGuard().Watch([](double t) { return Alone(Sleeping({Caller()}, 100, t)); }),
            "hang at 3m37s");
}

TEST(Progress, LongSleepsWithWorkBetweenThemAreNotPolling) {
  ExpectAll(kHealthy, {{"a second's work each minute", [](double t) {
                          pb::Thread thread = Sleeping({Caller()}, 60, t);
                          thread.set_cpu_s(std::floor(t / 60));
                          return Alone(thread);
                        }}});
}

TEST(Progress, RanksThatEachSleepOnceAreNotPolling) {
  ExpectAll(kHealthy, {{"four ranks", [](double t) {
                          const pb::Thread rank = Sleeping({Python("rank_main")}, 599, t);
                          return Tree({Worker({OnSocket()}), Child(rank, 20), Child(rank, 30),
                                       Child(rank, 40), Child(rank, 50)});
                        }}});
}

TEST(Progress, AnOldDaemonsLongSleepExcusesNothing) {
  ExpectAll(kStalled, {{"a daemon", [](double t) {
                          return Tree({Worker({OnSocket(), With(Sleeping({Python("flush")}, 500, t),
                                                                "age_s: 5000")})});
                        }}});
}

TEST(Progress, AStarvedThreadIsNotStalled) {
  ExpectAll(kHealthy, {{"with no CPU at all", [](double) { return Alone(Running({Caller()})); }},
                       {"with a fiftieth of a core, and blocking often", [](double t) {
                          pb::Thread thread = Running({Caller()}, t * 0.02);
                          thread.set_starved_s(t * 0.97);
                          thread.set_sleeps(static_cast<std::uint64_t>(t * 10));
                          return Alone(thread);
                        }}});
}

TEST(Progress, AProcessThatCannotBeReadIsTrustedWhileItStirs) {
  const auto unreadable = [](const pb::Thread& thread) {
    return Tree({With(Worker({thread}), "gaps: 'ptrace is denied'")});
  };
  ExpectAll(kHealthy, {{"busy", [&](double t) { return unreadable(Running({}, t)); }},
                       {"waking", [&](double t) { return unreadable(Waiting({}, "", t)); }}});
  ExpectAll(kStalled, {{"still", [&](double) { return unreadable(Waiting({}, "")); }}});
}

TEST(Progress, TheStallIsCountedFromTheLastProgress) {
  EXPECT_EQ(FakeGuard().Watch([](double t) { return Alone(InGpuWait(t, std::min(t, 102.0))); }),
            "hang at 2m22s");
}

TEST(Progress, AWaitThatReturnsUnderTheTraceIsHealthy) {
  FakeGuard guard;
  guard.trace = [](pb::Thread& thread) { thread.set_call_returned(true); };
  EXPECT_EQ(guard.Watch([](double t) { return Alone(InGpuWait(t)); }), kHealthy);
  ASSERT_EQ(guard.suspects.size(), 1);
  EXPECT_EQ(guard.suspects[0].caller().function(), "at::cuda::sync");
}

TEST(Progress, AWaitForABuildLockIsAsHealthyAsItsHolder) {
  for (const auto& [holder, verdict] : {std::pair{"holders {pid: 99 working: true}", kHealthy},
                                        {"holders {pid: 99}", kStalled},
                                        {"", kStalled}}) {
    FakeGuard guard;
    guard.trace = [fields = holder](pb::Thread& thread) {
      *thread.add_awaited_files() = With(pb::AwaitedFile(), fields);
    };
    EXPECT_EQ(guard.Watch([](double t) { return Alone(Sleeping({Python("wait")}, 0.1, t)); }),
              verdict)
        << holder;
  }
}

}  // namespace
}  // namespace torchdog::frames
