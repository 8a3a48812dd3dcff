#include <fmt/core.h>

#include <fstream>
#include <utility>

#include "agent/gpu_stacks/capture.h"
#include "agent/gpu_stacks/debug_agent_report.h"
#include "agent/gpu_stacks/debugger.h"
#include "agent/gpu_stacks/launch.h"
#include "agent/gpu_stacks/rocgdb.h"
#include "agent/gpu_stacks/tools.h"
#include "agent/gpu_stacks/waves.h"
#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

namespace fs = std::filesystem;

// The agent's report has no end marker, so it is over when it stops growing.
constexpr Seconds kAgentSilence{1};

std::uintmax_t SizeOf(const Path& file) {
  std::error_code error;
  const std::uintmax_t size = fs::file_size(file, error);
  return error ? 0 : size;
}

void EmptyFile(const Path& file) {
  std::error_code ignored;
  fs::resize_file(file, 0, ignored);
}

// Empty if the user has chosen where the agent writes.
Path AgentReportFile(const GpuProcess& process) {
  const std::string options = process.Variable("ROCM_DEBUG_AGENT_OPTIONS");
  if (!options.starts_with(kAgentOutputOption) || !options.ends_with(kAgentReportName)) return {};
  const std::string pattern = options.substr(kAgentOutputOption.size());
  // Older builds take %p literally, so that all processes share one file.
  std::error_code ignored;
  const Path own = process.Expand(pattern);
  return fs::exists(own, ignored) ? own : Path(pattern);
}

// Returns why there is no report, or nothing.
std::string AskAgent(const Job& job, const Path& file) {
  // Some builds never resume the waves that they stop.
  if (job.request.occasion() != pb::GpuStacksRequest::OCCASION_END) {
    return "the debug agent reported no fault, and asking it for waves could harm a live test";
  }
  // Until then SIGQUIT would kill the process.
  if (!job.process.HandlesQuit()) return "the debug agent is loaded, but has not started";
  EmptyFile(file);
  job.process.Quit();
  std::uintmax_t size = 0;
  const auto settled = [&] {
    const std::uintmax_t before = std::exchange(size, SizeOf(file));
    // The first byte, a blank line, comes before it has stopped the waves.
    return size > 1 && size == before;
  };
  job.limit.Await(settled, kAgentSilence);
  return size > 0 ? ""
                  : "the debug agent did not answer within " + FormatDuration(job.limit.length());
}

pb::GpuState CaptureWithAgent(const Job& job) {
  const Path file = AgentReportFile(job.process);
  if (file.empty()) {
    return Unavailable(kDebugAgent,
                       "the process has loaded the debug agent with options of its "
                       "own, and that keeps rocgdb out");
  }
  // At a GPU fault it has written before the runtime aborts.
  const bool has_written = job.process.pid() == job.request.held() && SizeOf(file) > 0;
  if (const std::string why = has_written ? "" : AskAgent(job, file); !why.empty()) {
    return Unavailable(kDebugAgent, why);
  }
  std::ifstream report(file);
  if (!report) return Unavailable(kDebugAgent, "cannot read the debug agent's report");
  pb::GpuState state = ReadDebugAgentReport(report);
  EmptyFile(file);  // So that it is not taken for the next process's.
  return state;
}

// Older runtimes ignore HSA_COREDUMP_PATTERN, and write to the working directory.
void CollectGpuCore(const Job& job) {
  const Path core = job.process.Expand("gpucore.%p");
  std::error_code ignored;
  fs::rename(core, Path(job.request.core_folder()) / core.filename(), ignored);
}

// A GPU core is of use only with the host's, which the shim keeps the kernel from writing.
void SaveHostCore(const Job& job, Debugger& debugger, pb::GpuState state) {
  const Path core = Path(job.request.core_folder()) / fmt::format("core.{}", job.process.pid());
  const MiReply saved = debugger.Ask(ConsoleCommand("generate-core-file " + core.string()));
  if (saved.ok()) return;
  std::error_code ignored;
  fs::remove(core, ignored);
  state.add_gaps("the host's core dump was not saved: " + OneLine(saved.error));
  job.report(state);
}

}  // namespace

void CaptureAmd(const Job& job) {
  const GpuProcess& process = job.process;
  const bool wants_core = process.pid() == job.request.held() && !job.request.core_folder().empty();
  if (wants_core) CollectGpuCore(job);
  // The driver allows a process one debugger, and the agent is one.
  if (process.has_debug_agent()) return job.report(CaptureWithAgent(job));

  const FoundDebugger found = FindDebugger(pb::VENDOR_AMD, process.runtime());
  if (!found.path) return job.report(Unavailable(kRocgdb, found.problem));
  const bool was_stopped = process.IsStopped();
  bool lost = false;
  {
    Debugger debugger(*found.path, job.limit);
    pb::GpuState state = ReadWithRocgdb(debugger.Asker(), process.pid());
    if (!found.problem.empty()) state.add_gaps(found.problem);
    job.report(state);
    if (wants_core) SaveHostCore(job, debugger, state);
    lost = debugger.lost();
  }
  // A debugger that dies while it attaches leaves its SIGSTOP behind.
  if (lost && !was_stopped) process.Resume();
}

}  // namespace torchdog::gpu_stacks
