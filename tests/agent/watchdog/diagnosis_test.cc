#include "agent/watchdog/diagnosis.h"

#include <gmock/gmock.h>

#include "common/names.h"
#include "tests/support/trees.h"

namespace torchdog::frames {
namespace {

using testing::ElementsAre;

pb::Incident Diagnose(const pb::Snapshot& snapshot, const std::set<std::uint32_t>& polling = {},
                      const std::string& fields = "") {
  auto incident = With(pb::Incident(), "kind: KIND_HANG test: 'test_a.py::test_x' " + fields);
  *incident.mutable_snapshot() = snapshot;
  DiagnoseStall(Rules(), {kWorker, Seconds(60), polling}, incident);
  return incident;
}

// "cause: tid doing -> tid doing"
std::string Account(const pb::Incident& incident) {
  std::string text = Name(incident.cause()) + ":";
  for (const pb::Incident::Link& link : incident.chain()) {
    text += (text.ends_with(':') ? " " : " -> ") + std::to_string(link.tid()) + " " + link.doing();
  }
  return text;
}

pb::Thread Joining() { return Blocked({Library("join", "threading.py"), Python("test_x")}); }
pb::Thread OnGpu() { return Running({Hip("hipStreamSynchronize"), Python("step")}); }

pb::Snapshot Ranks(const std::vector<pb::Thread>& threads) {
  pb::Snapshot snapshot = Alone(Sleeping(
      {Torch("_join_processes", "testing/_internal/common_distributed.py"), Python("test_x")}, 0.1,
      0));
  for (std::uint32_t rank = 0; rank < threads.size(); ++rank) {
    *snapshot.add_processes() = Child(threads[rank], 20 + (10 * rank));
    snapshot.mutable_processes()->rbegin()->set_rank(rank);
  }
  return snapshot;
}

TEST(Diagnosis, NamesEachCause) {
  const Frames stack = {Python("f"), Python("test_x"), Pytest()};
  const std::vector<std::pair<pb::Thread, const char*>> cases = {
      {Blocked(stack), "deadlock: 10 waits on a lock or an event, with no timeout in f"},
      {Waiting(stack, "kind: KIND_IO call: 'epoll_wait' untimed: true internal: true"),
       "deadlock: 10 waits on a lock or an event, with no timeout in f"},
      {OnGpu(), "gpu_wait: 10 waits for the GPU in hipStreamSynchronize"},
      {With(OnGpu(), "state: STATE_UNINTERRUPTIBLE"),
       "gpu_wait: 10 waits for the GPU in hipStreamSynchronize"},
      {Blocked({AllReduce()}), "collective: 10 waits for the other ranks in all_reduce"},
      {AwaitingChild(stack, 99), "child: 10 waits for a child process in f"},
      {Waiting(stack, "kind: KIND_IO call: 'read' files: 'pipe:[1]'"),
       "pipe: 10 waits on a pipe in f"},
      {Waiting(stack, "kind: KIND_IO call: 'writev' files: 'pipe:[1]'"),
       "pipe: 10 writes to a full pipe in f"},
      {Waiting(stack, "kind: KIND_FILE_LOCK"), "lock_file: 10 waits for a lock file in f"},
      {Running(stack), "spin: 10 runs in f"},
      {With(Waiting(stack, "call: 'read' files: '/nfs/a'"), "state: STATE_UNINTERRUPTIBLE"),
       "uninterruptible: 10 sleeps uninterruptibly (read /nfs/a) in f"},
      {With(OnGpu(), "state: STATE_STOPPED"),
       "stopped: 10 is stopped by a signal in hipStreamSynchronize"},
      {Sleeping(stack, 3600, 0), "sleep: 10 sleeps for another 1h in f"},
      {Waiting(stack, "kind: KIND_SIGNAL"), "sleep: 10 waits for a signal in f"},
      {Waiting(stack, "kind: KIND_IO call: 'accept' files: 'socket:[2]'"),
       "io: 10 waits for input or output (accept socket:[2]) in f"},
      {Waiting({}, "call: 'ioctl'"), "unspecified: 10 waits (ioctl)"}};
  for (const auto& [thread, account] : cases) EXPECT_EQ(Account(Diagnose(Alone(thread))), account);
  EXPECT_EQ(Account(Diagnose(Alone(Sleeping(stack, 1, 0)), {kWorker})), "polling: 10 polls in f");
}

TEST(Diagnosis, FollowsTheChainToItsEnd) {
  const pb::Incident incident =
      Diagnose(Tree({Worker({AwaitingChild({Python("test_x")}, 20)}), Child(AwaitingChild({}, 30)),
                     Process(30, 20, {Joining(), OnGpu()})}));
  EXPECT_EQ(Account(incident),
            "gpu_wait: 10 waits for a child process in test_x -> 20 waits for a child process -> "
            "30 waits on a lock or an event, with no timeout in test_x -> "
            "31 waits for the GPU in hipStreamSynchronize");
  EXPECT_EQ(incident.pid(), 30);
  EXPECT_EQ(incident.tid(), 31);
  EXPECT_EQ(incident.signature(), "v1 hang: hipStreamSynchronize");
}

TEST(Diagnosis, BlamesTheRightThread) {
  const pb::Thread parent = AwaitingChild({Python("test_x")}, 20);
  const pb::Thread stuck = Blocked({Python("stuck")});
  const pb::Thread resting = Blocked({Library("_worker", "concurrent/futures/thread.py")});
  struct Case {
    const char* name;
    pb::Snapshot snapshot;
    const char* cause;
    std::uint32_t tid;
  };
  const std::vector<Case> cases = {
      {"a blocked child", Tree({Worker({parent}), Child(stuck)}), "child", 20},
      {"a child that fills a pipe",
       Tree({Worker({parent}),
             Child(Waiting({Python("f")}, "kind: KIND_IO call: 'write' pids: 10"))}),
       "pipe", 20},
      {"a stopped child", Tree({Worker({parent}), Child(With(stuck, "state: STATE_STOPPED"))}),
       "stopped", 20},
      {"a joined thread, not idle pools",
       Tree({Worker({Joining(), resting, Blocked({Native("pool")}), stuck})}), "deadlock", 13},
      {"a thread that holds the lock and waits for the GPU", Tree({Worker({stuck, OnGpu()})}),
       "gpu_wait", 11},
      {"not the runtime's event loop",
       Tree({Worker({stuck, Running({Native("rocr::core::Runtime::AsyncEventsLoop")})})}),
       "deadlock", 10},
      {"not what an earlier test left behind",
       Tree({Worker({stuck}), With(Child(OnGpu()), "age_s: 500")}), "deadlock", 10},
      {"a daemon that the test started", Tree({Worker({stuck}), Process(40, 1, {OnGpu()})}),
       "gpu_wait", 40}};
  for (const Case& one : cases) {
    const pb::Incident incident = Diagnose(one.snapshot);
    EXPECT_EQ(Name(incident.cause()), one.cause) << one.name;
    EXPECT_EQ(incident.tid(), one.tid) << one.name;
  }
}

TEST(Diagnosis, TheOrderOfThreadsDoesNotChangeTheSignature) {
  const pb::Thread left = Blocked({Python("left")});
  const pb::Thread right = Blocked({Python("right")});
  EXPECT_EQ(Diagnose(Tree({Worker({Joining(), left, right})})).signature(), "v1 hang: left");
  EXPECT_EQ(Diagnose(Tree({Worker({Joining(), right, left})})).signature(), "v1 hang: left");
}

TEST(Diagnosis, ShowsTheRankThatDiffers) {
  const pb::Thread reducing = Blocked({AllReduce()});
  const std::vector<std::pair<pb::Thread, std::string>> odd_ones = {
      {Sleeping({Python("load")}, 3600, 0), "load"},
      {Blocked({Torch("broadcast", "distributed/distributed_c10d.py")}), "broadcast"}};
  for (const auto& [odd, function] : odd_ones) {
    const pb::Incident incident = Diagnose(Ranks({reducing, odd, reducing}), {kWorker});
    EXPECT_EQ(Name(incident.cause()), "collective");
    EXPECT_EQ(incident.pid(), 30);
    EXPECT_THAT(incident.evidence(), ElementsAre("The ranks differ: rank 1 in " + function +
                                                 "; rank 0, rank 2 in all_reduce."));
  }
  EXPECT_THAT(Diagnose(Ranks({reducing, reducing}), {kWorker}).evidence(),
              ElementsAre("No rank differs: rank 0, rank 1 in all_reduce."));
}

TEST(Diagnosis, SaysWhatHoldsAnAwaitedFile) {
  for (const auto& [file, state] :
       {std::pair{"exists: true lock: true", "no other process has it open, so the lock is stale"},
        {"exists: false", "it does not exist"},
        {"exists: true lock: true holders {pid: 7 command: 'ninja -v'}",
         "process 7 (ninja -v) holds it, and is doing no work"}}) {
    const pb::Thread thread =
        With(Sleeping({}, 1, 0), std::string("awaited_files {path: '/b/lock' ") + file + "}");
    const pb::Incident incident = Diagnose(Alone(thread), {kWorker});
    EXPECT_EQ(Name(incident.cause()), thread.awaited_files(0).lock() ? "lock_file" : "polling");
    EXPECT_THAT(incident.evidence(),
                ElementsAre(std::string("It waits on /b/lock: ") + state + "."));
  }
}

TEST(Diagnosis, SumsUpTheSamplesSinceTheLastProgress) {
  const pb::Incident incident = Diagnose(Alone(OnGpu()), {}, R"(
      readings {cpu_cores: 8} readings {cpu_cores: 8 progress: true}
      readings {cpu_cores: 1} readings {cpu_cores: 0.5 resident_bytes: 3145728})");
  EXPECT_THAT(incident.evidence(),
              ElementsAre("2 samples in a row showed nothing new, at 75% of a core and 3 MB."));
}

TEST(Diagnosis, WarnsOnceOfEachBuildLock) {
  const char* lock = "build_locks: '/ext/lock'";
  EXPECT_THAT(
      Diagnose(Tree({With(Worker({OnGpu()}), lock), With(Child(OnGpu()), lock)})).evidence(),
      ElementsAre(testing::StartsWith(
          "Warning: process 10 dies holding the build lock /ext/lock. Delete it")));
}

TEST(Diagnosis, MakesDoWithoutThreads) {
  for (const pb::Snapshot& snapshot : {pb::Snapshot(), Tree({Worker({})})}) {
    EXPECT_EQ(Diagnose(snapshot).signature(), "v1 hang");
    EXPECT_EQ(Account(Diagnose(snapshot)), "unspecified:");
  }
}

TEST(Diagnosis, ACrashIsBlamedOnTheFaultingThread) {
  auto incident = With(pb::Incident(), "kind: KIND_CRASH");
  DiagnoseCrash(Rules(), "exit 1", incident);
  EXPECT_EQ(incident.signature(), "v1 crash exit 1");

  const pb::Process child = Process(20, kWorker, {OnGpu(), Running({Native("at::copy")})});
  *incident.mutable_snapshot() =
      Tree({Worker({Joining()}), With(child, "fault {signal: 'SIGBUS' tid: 21}")});
  DiagnoseCrash(Rules(), "exit 1", incident);
  EXPECT_EQ(incident.signature(), "v1 crash SIGBUS: at::copy");
  EXPECT_EQ(incident.pid(), 20);
  EXPECT_EQ(incident.tid(), 21);
}

TEST(Diagnosis, ANullAddressIsStillAnAddress) {
  EXPECT_EQ(DescribeFault(With(pb::Fault(), "signal: 'SIGSEGV' detail: 'not mapped' address: 0")),
            "SIGSEGV (not mapped, 0x0)");
  EXPECT_EQ(DescribeFault(With(pb::Fault(), "signal: 'SIGABRT'")), "SIGABRT");
}

}  // namespace
}  // namespace torchdog::frames
