#include "agent/gpu_stacks/launch.h"

#include <gmock/gmock.h>

#include "agent/gpu_stacks/tools.h"
#include "tests/support/scoped.h"

namespace torchdog::gpu_stacks {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

Path InstallTool(const Path& path) {
  MakeFolders(path.parent_path());
  WriteFile(path, "");
  std::filesystem::permissions(path, std::filesystem::perms::owner_all);
  return path;
}

TEST(FindDebugger, PrefersTheRuntimesOwnAndWarnsOfAnyOther) {
  const ScopedFolder folder;
  const Path& root = folder.path();
  const ScopedVariable path("PATH", root / "path");
  const ScopedVariable rocm("ROCM_PATH", root / "rocm");
  const Path runtime = root / "wheel/lib/libhsa-runtime64.so.1";

  for (const char* other : {"path/rocgdb", "rocm/bin/rocgdb"}) {
    InstallTool(root / other);
    EXPECT_EQ(FindDebugger(pb::VENDOR_AMD, runtime).path, root / other);
    EXPECT_THAT(FindDebugger(pb::VENDOR_AMD, runtime).problem, HasSubstr("may not match"));
  }
  const Path own = InstallTool(root / "wheel/bin/rocgdb");
  EXPECT_EQ(FindDebugger(pb::VENDOR_AMD, runtime).path, own);
  EXPECT_EQ(FindDebugger(pb::VENDOR_AMD, runtime).problem, "");
  EXPECT_EQ(FindDebugger(pb::VENDOR_AMD, root / "wheel/lib/x86_64-linux-gnu/libamdhip64.so").path,
            own);
}

TEST(FindDebugger, FindsCudaGdbInTheToolkit) {
  const ScopedFolder folder;
  const ScopedVariable home("CUDA_HOME", folder.path());
  const Path tool = InstallTool(folder.path() / "bin/cuda-gdb");
  EXPECT_EQ(FindDebugger(pb::VENDOR_NVIDIA, "").path, tool);
}

TEST(FindDebugAgent, PrefersTheInterpretersWheel) {
  const ScopedFolder folder;
  const Path& root = folder.path();
  const ScopedVariable rocm("ROCM_PATH", root / "rocm");
  for (const char* place : {"rocm", "venv/lib/python3.12/site-packages/_rocm_sdk_core"}) {
    const Path agent = InstallTool(root / place / "lib/librocm-debug-agent.so.2");
    EXPECT_EQ(FindDebugAgent(root / "venv/bin/python"), agent);
  }
}

TEST(LaunchVariables, KeepFaultDumpsAndTheAgentOffUnlessAsked) {
  const ScopedFolder scratch;
  const auto usual = LaunchVariables({}, scratch.path());
  EXPECT_THAT(usual, Contains("HSA_DISABLE_COREDUMP_ON_EXCEPTION=1"));
  EXPECT_THAT(usual, Not(Contains(StartsWith("CUDA_ENABLE_COREDUMP_ON_EXCEPTION"))));
  EXPECT_THAT(usual, Not(Contains(StartsWith("HSA_TOOLS"))));

  const auto asked = LaunchVariables({"/agent.so", "/cores"}, scratch.path());
  EXPECT_THAT(asked, Not(Contains(StartsWith("HSA_DISABLE_COREDUMP"))));
  EXPECT_THAT(asked,
              ::testing::IsSupersetOf({"HSA_COREDUMP_PATTERN=/cores/gpucore.%p",
                                       "CUDA_COREDUMP_FILE=/cores/cudacore.%p",
                                       "HSA_TOOLS_LIB=/agent.so", "HSA_TOOLS_DISABLE_REGISTER=1"}));
}

TEST(LaunchVariables, LeaveTheUsersOwnAlone) {
  const ScopedFolder scratch;
  const ScopedVariable file("CUDA_COREDUMP_FILE", "mine");
  const ScopedVariable pattern("HSA_COREDUMP_PATTERN", "mine");
  const ScopedVariable record("TORCH_FR_DUMP_TEMP_FILE", "mine");
  const auto variables = LaunchVariables({}, scratch.path());
  for (const char* name : {"CUDA_COREDUMP_FILE", "HSA_", "TORCH_NCCL_DEBUG_INFO_TEMP_FILE"}) {
    EXPECT_THAT(variables, Not(Contains(StartsWith(name))));
  }
}

}  // namespace
}  // namespace torchdog::gpu_stacks
