#include <gmock/gmock.h>

#include "tests/agent/import/imported.h"

namespace torchdog::importer {
namespace {

constexpr const char* kTwoPassed =
    "a.py::one PASSED [0.5s] [ 10%]\na.py::two SKIPPED (why) [ 20%]\n";
constexpr const char* kCancelledLine = "##[error]The operation was canceled.";

std::string TwoPassedThen(const std::string& text) { return kTwoPassed + text; }
std::string EarlyTests() { return Stamped("05:00:00", kTwoPassed); }

TEST(ImportedLog, SilenceIsAHangAfterTheLastTest) {
  const Imported run(EarlyTests() + Stamped("09:00:00", kCancelledLine) +
                     Stamped("09:00:01", "##[error]Process completed with exit code 143."));
  EXPECT_EQ(run.Incidents(), "hang call after a.py::two");
  EXPECT_EQ(run.Outcomes(), "a.py::one passed, a.py::two skipped");
  EXPECT_EQ(run.incident().silent_s(), 4 * 3600);
  EXPECT_EQ(run.incident().signature(), "v1 hang: after a.py::two");
  EXPECT_EQ(run.Status(), 1);
}

TEST(ImportedLog, WhatADyingProcessPrintsDoesNotHideTheSilence) {
  const std::string dying =
      "a.py::three\n!!!! KeyboardInterrupt !!!!\n== 1 passed, 1 skipped in 9.0s ==";
  for (const std::string& end :
       {Stamped("09:00:00", dying) + Stamped("09:00:08", kCancelledLine),
        Stamped("09:00:00", kCancelledLine) + Stamped("09:00:01", dying)}) {
    EXPECT_EQ(Imported(EarlyTests() + end).Incidents(), "hang call in a.py::three after a.py::two");
  }
}

TEST(ImportedLog, AJobCutOffWhileMovingBlamesNoTest) {
  for (const char* end :
       {kCancelledLine, "Error: The action 'Test' has timed out after 5 minutes.",
        "##[error]The runner has received a shutdown signal.\n##[error]A task was canceled.",
        "##[error]Process completed with exit code 143.", "Terminated", "a.py::thr"}) {
    const Imported run(EarlyTests() + Stamped("05:00:20", std::string("a.py::three\n") + end));
    EXPECT_EQ(run.Incidents(), "infra call after a.py::two") << end;
    EXPECT_EQ(run.Status(), 3);
  }
}

TEST(ImportedLog, AShutdownExplainsTheExitStatusJustBeforeIt) {
  const std::string exit =
      Stamped("05:00:20", "a.py::three\n##[error]Process completed with exit code 137.");
  const std::string shutdown = "##[error]The runner has received a shutdown signal.";
  const Imported run(EarlyTests() + exit + Stamped("05:00:20", shutdown));
  EXPECT_EQ(run.Incidents(), "infra call after a.py::two");
  EXPECT_EQ(run.Outcomes(), "a.py::one passed, a.py::two skipped, a.py::three not_run");
  EXPECT_THAT(Imported(EarlyTests() + exit + Stamped("05:09:00", shutdown)).Incidents(),
              ::testing::StartsWith("crash call in a.py::three"));
}

TEST(ImportedLog, ACrashThatACancellationFollowsCountsOnce) {
  const std::string crash =
      Stamped("05:00:01", "a.py::three Fatal Python error: Segmentation fault");
  EXPECT_EQ(Imported(EarlyTests() + crash + Stamped("05:01:00", kCancelledLine)).Incidents(),
            "crash call in a.py::three after a.py::two");
}

TEST(ImportedLog, NeitherAStrayLineNorASlowTestHidesALongSilence) {
  for (const std::string& middle :
       {Stamped("10:57:00", "UserWarning: x"), Stamped("05:40:00", "a.py::two SKIPPED")}) {
    const Imported run(EarlyTests() + middle +
                       Stamped(middle.ends_with("x\n") ? "11:00:00" : "06:50:00", kCancelledLine));
    EXPECT_EQ(run.Incidents(), "hang call after a.py::two") << middle;
  }
}

TEST(ImportedLog, NativeOutputBesideAResultLosesNothing) {
  const Imported glued(Stamped("05:00:00", "a.py::one PASSEDMIOpen(HIP): Warning") +
                       Stamped("11:00:00", kCancelledLine));
  EXPECT_EQ(glued.Incidents(), "hang call after a.py::one");
  for (const std::string before : {"MIOpen: warn ", "C:/Program Files/torch/test/"}) {
    EXPECT_EQ(Imported(before + "a.py::one FAILED [ 50%]\na.py::two PASSED [100%]\n").Outcomes(),
              "a.py::one failed, a.py::two passed");
  }
}

TEST(ImportedLog, PytestThatStopsEarlyIsNotGreen) {
  for (const std::string why : {"INTERNALERROR> KeyError", "!!! _pytest.outcomes.Exit: gone !!!"}) {
    EXPECT_EQ(Imported(TwoPassedThen(why + "\n== 1 passed, 1 skipped in 1.0s ==\n")).Status(), 3)
        << why;
  }
}

TEST(ImportedLog, APassOfTheSameIdInOneSessionIsNoRetry) {
  const Imported run(
      "a/test/u.py::x FAILED [ 50%]\nb/test/u.py::x PASSED [100%]\n== 1 failed, 1 passed in 1.0s "
      "==\n");
  EXPECT_EQ(run.Outcomes(), "u.py::x failed");
}

TEST(ImportedLog, ASilenceMustBeLongForItsLog) {
  const std::string slow =
      Stamped("05:00:00", "a.py::one PASSED") + Stamped("05:20:00", "a.py::two PASSED");
  EXPECT_EQ(Imported(slow + Stamped("05:45:00", kCancelledLine)).Incidents(),
            "infra call after a.py::two");
  EXPECT_EQ(Imported(slow + Stamped("06:45:00", kCancelledLine)).Incidents(),
            "hang call after a.py::two");
  const std::string buffered = Stamped("05:00:00", "Running nn/test_a 1/1 ... [2026-03-04]");
  EXPECT_EQ(Imported(buffered + Stamped("05:20:00", kCancelledLine)).Incidents(), "infra call");
  EXPECT_EQ(Imported(buffered + Stamped("07:00:00", kCancelledLine)).incident().signature(),
            "v1 hang: in nn/test_a.py");
}

TEST(ImportedLog, OutputAfterAPauseEndsTheSilenceOfAProgram) {
  const std::string start = Stamped("05:00:00", "building");
  const std::string end = Stamped("06:00:08", kCancelledLine);
  EXPECT_EQ(Imported(start + Stamped("06:00:00", "linking") + end).Incidents(), "infra startup");
  EXPECT_EQ(Imported(start + Stamped("06:00:00", "KeyboardInterrupt") + end).Incidents(),
            "hang startup");
}

TEST(ImportedLog, SilenceAfterTheSummaryIsAHangAtExitOnlyInThatStep) {
  const std::string done = EarlyTests() + Stamped("05:00:01", "== 1 passed, 1 skipped in 1.0s ==");
  const std::string end = Stamped("09:00:00", kCancelledLine);
  EXPECT_EQ(Imported(done + end).Incidents(), "hang exit after a.py::two");
  EXPECT_EQ(Imported(done + Stamped("05:00:02", "##[group]Run upload") + end).Incidents(),
            "infra exit after a.py::two");
}

TEST(ImportedLog, TheJobsOwnListGivesAGuess) {
  const Imported run(
      Stamped("05:00:00",
              "Running 3 items in this shard: test/a.py::one, test/a.py::two, test/a.py::x[1, 2]") +
      EarlyTests() + Stamped("09:00:00", kCancelledLine));
  EXPECT_EQ(run.incident().test(), "");
  EXPECT_EQ(run.incident().likely_test(), "a.py::x[1, 2]");
  EXPECT_THAT(run.Outcomes(), testing::EndsWith("a.py::x[1, 2] not_run"));
}

TEST(ImportedLog, XdistShowsWhichTestsNeverEnded) {
  const Imported run(Stamped("05:00:00", R"(=== test session starts ===
2 workers [3 items]
a.py::one
a.py::two
[gw1] [ 33%] PASSED a.py::two
a.py::three
[gw1] [ 66%] PASSED a.py::three)") +
                     Stamped("09:00:00", kCancelledLine));
  EXPECT_EQ(run.Outcomes(), "a.py::one hung, a.py::two passed, a.py::three passed");
}

TEST(ImportedLog, AWindowsStackNamesTheTest) {
  const Imported run(R"(x\test\test_a.py::TestA::test_one PASSED [ 10%]
Windows fatal exception: code 0xc0000374

Thread 0x00000001 (most recent call first):
  <no Python frame>

Current thread 0x00000002 (most recent call first):
  File "C:\Python\Lib\contextlib.py", line 5 in __exit__
  File "C:\venv\Lib\site-packages\torch\cuda\graphs.py", line 7 in replay
  File "C:\x\test\test_a.py", line 9 in test_two
Error: Process completed with exit code -1073740940.)");
  EXPECT_EQ(run.Incidents(), "crash call in test_a.py::test_two after test_a.py::TestA::test_one");
  EXPECT_EQ(run.incident().signature(), "v1 crash code 0xc0000374: replay");
  EXPECT_EQ(run.incident().snapshot().processes(0).threads(1).frames_size(), 3);
}

TEST(ImportedLog, AStackNamesUnittestsScript) {
  const Imported run(R"(test_a (__main__.T.test_a) ... ok
test_b (__main__.T.test_b) ... Fatal Python error: Segmentation fault
Current thread 0x01 (most recent call first):
  File "/src/test/ops.py", line 5 in test_b)");
  EXPECT_EQ(run.Incidents(), "crash call in ops.py::T::test_b after ops.py::T::test_a");
}

TEST(ImportedLog, ADumpThatTheTestOutlivesIsNoCrash) {
  const Imported run(TwoPassedThen(R"(a.py::three Fatal Python error: Aborted
Current thread 0x01 (most recent call first):
  File "<string>", line 1 in <module>
Aborted (core dumped)
PASSED [0.1s] [100%]
== 2 passed, 1 skipped in 1.0s ==)"));
  EXPECT_EQ(run.Incidents(), "");
  EXPECT_EQ(run.Status(), 0);
}

TEST(ImportedLog, AGpuFaultIsACrashNamedForItsFamilyOrKernel) {
  const std::string fault =
      "a.py::three Memory access fault by GPU node-1 (Agent handle: 0x1) on address 0x2.\n";
  const Imported run(TwoPassedThen(fault + "Got exit code -6 (SIGIOT)"));
  EXPECT_EQ(run.Incidents(), "crash call in a.py::three after a.py::two");
  EXPECT_EQ(run.incident().signature(), "v1 crash SIGABRT: gpu_memory_fault");
  EXPECT_EQ(Imported(TwoPassedThen(fault + "Kernel Name: scale")).incident().kernel(), "scale");
}

TEST(ImportedLog, OnlyTheFirstErrorOfADeadContextIsAnIncident) {
  const std::string error =
      " - RuntimeError: HIP error: an illegal memory access was encountered\n";
  const Imported run("FAILED a.py::one" + error + "FAILED a.py::two" + error +
                     "== 2 failed in 1.0s ==");
  EXPECT_EQ(run.Incidents(), "gpu_fault call in a.py::one");
  EXPECT_EQ(run.incident().signature(), "v1 gpu_fault: gpu_memory_fault");
  EXPECT_EQ(run.Attempts("a.py::two").at(0).family(), "gpu_memory_fault");
}

TEST(ImportedLog, ADeathAfterTheSummaryIsACrashAtExit) {
  for (const char* end :
       {"go.sh: line 2:  77 Aborted                 (core dumped) pytest",
        "##[error]Process completed with exit code 139.", "Got exit code 3221225477",
        "Fatal Python error: Segmentation fault\nSegmentation fault (core dumped)"}) {
    EXPECT_EQ(Imported(TwoPassedThen("== 1 passed, 1 skipped in 1.0s ==\n") + end).Incidents(),
              "crash exit after a.py::two")
        << end;
  }
}

TEST(ImportedLog, FollowsRunTestsRetries) {
  const Imported run(R"(Running test_a 1/1 ... [now]
PRINTING LOG FILE of test_a 1/1 (a.log)
=== test session starts ===
test_a.py::test_slow
!!! KeyboardInterrupt !!!
=== no tests ran in 1800.0s ===
Command took >30min, returning 124
Got exit code 124
TIMED OUT: test/test_a.py::test_slow
=== test session starts ===
test_a.py::test_slow PASSED [1.0s] [ 50%]
test_a.py::test_bad Fatal Python error: Bus error
Got exit code -7 (SIGBUS)
FAILED CONSISTENTLY: test/test_a.py::test_bad
FINISHED PRINTING LOG FILE of test_a 1/1 (a.log)
Finished test_a 1/1 ... [now]
test_a 1/1 failed! Received signal: SIGBUS
##[error]Process completed with exit code 1.)");
  EXPECT_EQ(run.Outcomes(), "test_a.py::test_slow flaky, test_a.py::test_bad crashed");
  EXPECT_EQ(run.Incidents(),
            "timeout call in test_a.py::test_slow; crash call in test_a.py::test_bad after "
            "test_a.py::test_slow");
}

TEST(ImportedLog, FilesHaveOutcomesWhenRunTestHidesTheirTests) {
  const std::string good =
      "test_a 1/1 was successful, see a.log\nRunning 1 items in this shard: "
      "test/test_a.py::test_x\n";
  EXPECT_EQ(Imported(good).Status(), 0);
  const Imported run(good + R"(PRINTING LOG FILE of test_b 1/1 (b.log)
Traceback (most recent call last):
  File "test_b.py", line 1, in <module>
    import gone
ImportError: gone
Got exit code 1
FINISHED PRINTING LOG FILE of test_b 1/1 (b.log)
test_b 1/1 failed!
nn/test_c 2/3 failed! Received signal: SIGSEGV)");
  EXPECT_EQ(run.Outcomes(), "test_a.py passed, test_b.py error, nn/test_c.py crashed");
  EXPECT_EQ(run.Incidents(), "crash call");
  EXPECT_EQ(run.Attempts("test_b.py").at(0).message(), "ImportError: gone");
}

TEST(ImportedLog, AFailedJobIsNeverGreen) {
  EXPECT_EQ(Imported("....F [100%]\n1 failed, 4 passed in 1.0s").Status(), 1);
  EXPECT_EQ(Imported(TwoPassedThen(
                         "== 1 passed in 1.0s ==\n##[error]Process completed with exit code 2."))
                .Status(),
            3);
  std::string repeats = "a.py::one RERUN\n";
  for (int i = 0; i < 1000; ++i) repeats += "a.py::one PASSED\n";
  const Imported run(repeats);
  EXPECT_EQ(run.Outcomes(), "a.py::one flaky");
  EXPECT_LT(run.Attempts("a.py::one").size(), 5);
}

TEST(ImportedLog, AProgramsErrorStandsForIt) {
  const Imported run(R"([rank0]: Traceback (most recent call last):
[rank0]:   File "/home/train.py", line 3, in <module>
[rank0]:     step()
[rank0]: RuntimeError: miopenStatusUnknownError)");
  EXPECT_EQ(run.Outcomes(), "train.py failed");
  EXPECT_EQ(run.Attempts("train.py").at(0).family(), "miopen");
}

TEST(ImportedLog, ReadsTheChecksOfModels) {
  const auto row = [](const char* model, const char* status) {
    return fmt::format("{:34}  {}\n", model, status);
  };
  const Imported run(
      "+ python check_accuracy.py --actual a.csv --expected ci/suite.csv\n" + row("small", "PASS") +
      row("big", "FAIL:     accuracy=fail_accuracy, expected=pass") + row("big", "PASS"));
  EXPECT_EQ(run.Outcomes(), "accuracy/suite::small passed, accuracy/suite::big failed");
}

TEST(ImportedLog, TakesLabelsFromTheSurestSource) {
  const Imported run(std::string(R"(Runner name: 'box-3'
  AMDGPU_FAMILY: gfx110X-all
  torch_version: 2.1.0
Successfully installed Typing_Extensions-4.1 torch-2.11.0+rocm7.14.0a20260101
Package    Version
---------- -------
triton     3.5.0
ROCM used to build PyTorch: 7.14.1-abc
Python version: 3.12.3 (main) (64-bit runtime)
Python platform: Windows-11-10.0.26100-SP0
GPU models and configuration: AMD Radeon (gfx1101:xnack-)
MIOpen runtime version: 3.5.1
Nvidia driver version: Could not collect
[pip3] numpy==2.0.1
)") + kTwoPassed);
  EXPECT_EQ(FormatLabels(run.ledger.Labels()),
            "arch=gfx1101 os=windows python=3.12 rocm=7.14.0a20260101 runner=box-3 "
            "torch=2.11.0+rocm7.14.0a20260101");
  const pb::Environment& environment = run.started().environment();
  EXPECT_EQ(FormatLabels(ToLabels(environment.packages())),
            "numpy=2.0.1 torch=2.11.0+rocm7.14.0a20260101 triton=3.5.0 typing-extensions=4.1");
  EXPECT_EQ(FormatLabels(ToLabels(environment.gpus().versions())), "miopen=3.5.1");
}

}  // namespace
}  // namespace torchdog::importer
