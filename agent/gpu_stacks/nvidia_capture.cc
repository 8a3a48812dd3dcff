#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "agent/gpu_stacks/capture.h"
#include "agent/gpu_stacks/cuda_gdb.h"
#include "agent/gpu_stacks/debugger.h"
#include "agent/gpu_stacks/dump_progress.h"
#include "agent/gpu_stacks/tools.h"
#include "agent/gpu_stacks/waves.h"

namespace torchdog::gpu_stacks {
namespace {

// Some drivers are reported to ignore a short write.
constexpr std::size_t kTriggerBytes = 1 << 20;
constexpr Seconds kDumpPoll{0.25};

std::optional<int> DescriptorOf(const GpuProcess& process, const Path& file) {
  for (const auto& [fd, path] : process.OpenFiles()) {
    if (path == file) return fd;
  }
  return std::nullopt;
}

// Returns why it cannot, or nothing.
std::string TriggerDump(const Job& job) {
  const GpuProcess& process = job.process;
  const auto occasion = job.request.occasion();
  const bool survives =
      process.Variable("CUDA_COREDUMP_GENERATION_FLAGS").find("skip_abort") != std::string::npos;
  if (occasion == pb::GpuStacksRequest::OCCASION_CHILD_FAULT ||
      (occasion == pb::GpuStacksRequest::OCCASION_FAULT && !survives)) {
    return "a GPU core dump could end a process of a test that is still running";
  }
  const auto pipe = DescriptorOf(process, process.Expand(process.Variable("CUDA_COREDUMP_PIPE")));
  if (pipe && process.Poke(*pipe, kTriggerBytes)) return "";
  return "the CUDA driver is not listening on CUDA_COREDUMP_PIPE: it has not started, or "
         "triggered core dumps are turned off";
}

// Returns why there is no whole dump, or nothing. The driver's own word counts where it can be
// read. Otherwise a file that is closed and no longer grows must do.
std::string AwaitDump(const Job& job, const Path& core) {
  std::optional<DumpProgress> progress;
  std::uintmax_t size = 0;
  const auto whole = [&] {
    std::error_code error;
    const std::uintmax_t before = std::exchange(size, std::filesystem::file_size(core, error));
    progress = ReadDumpProgress(job.process.LatestOutput());
    if (error || (progress && job.process.Expand(progress->file) != core)) progress.reset();
    if (progress) return progress->done;
    return !error && size > 0 && size == before && !DescriptorOf(job.process, core);
  };
  if (job.limit.Part(0.5).Await(whole, kDumpPoll)) return "";
  return "the CUDA driver did not write its core dump in time" +
         (progress ? "; it last said: " + progress->step : "");
}

}  // namespace

void CaptureNvidia(const Job& job) {
  const auto fail = [&](std::string_view why) { job.report(Unavailable(kCudaGdb, why)); };
  const FoundDebugger found = FindDebugger(pb::VENDOR_NVIDIA, job.process.runtime());
  if (!found.path) return fail(found.problem);
  const std::string pattern = job.process.Variable("CUDA_COREDUMP_FILE");
  if (pattern.empty() || pattern.starts_with('|') || pattern.find("%t") != std::string::npos) {
    return fail("CUDA_COREDUMP_FILE must name a file, without %t, for its core dump to be found");
  }

  // One that is there already was written at an exception. Without %p it may be another's.
  const Path core = job.process.Expand(pattern);
  std::error_code ignored;
  const bool exists = std::filesystem::exists(core, ignored);
  if (exists && pattern.find("%p") == std::string::npos) {
    return fail(fmt::format("{} is in the way; put %p in CUDA_COREDUMP_FILE", core.string()));
  }
  if (const std::string why = exists ? "" : TriggerDump(job); !why.empty()) return fail(why);
  if (const std::string why = AwaitDump(job, core); !why.empty()) return fail(why);
  Debugger debugger(*found.path, job.limit);
  job.report(ReadWithCudaGdb(debugger.Asker(), core));
  // The process may recover, and this must not be taken for its next dump.
  if (job.request.occasion() == pb::GpuStacksRequest::OCCASION_FAULT) {
    std::filesystem::rename(core, core.string() + ".fault", ignored);
  }
}

}  // namespace torchdog::gpu_stacks
