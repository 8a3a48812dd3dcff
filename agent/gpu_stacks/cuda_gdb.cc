#include "agent/gpu_stacks/cuda_gdb.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <optional>

#include "agent/gpu_stacks/waves.h"
#include "common/kernel_name.h"
#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

constexpr std::uint64_t kThreadsPerWarp = 32;

// The warp that cuda-gdb announces as it opens a core: the faulting one, if there is one.
std::optional<Wave> AnnouncedWarp(const std::string& text) {
  static const RE2 kFocus(R"(focus set to CUDA kernel (\d+),.* (block \(\S+\)), (thread \(\S+\)))");
  static const RE2 kException(R"(CUDA Exception: ([^\n]+))");
  std::string kernel;
  std::string block;
  std::string thread;
  if (!RE2::PartialMatch(text, kFocus, &kernel, &block, &thread)) return std::nullopt;
  Wave warp{.name = fmt::format("kernel {} {} {}", kernel, block, thread)};
  RE2::PartialMatch(text, kException, &warp.exception);
  const Frames frames = ParseBacktrace(text);
  warp.frame = frames.empty() ? GpuFrame("") : frames.front();
  return warp;
}

// A row is a run of threads that are at one address.
Wave WarpsOf(const MiValue& row, const pb::GpuState::Dispatch& kernel) {
  Wave warps{.name = fmt::format("kernel {} block {} thread {}", kernel.id(),
                                 row["from_blockIdx"].text, row["from_threadIdx"].text),
             .kernel = kernel.kernel()};
  const bool has_source = ParseUnsigned(row["line"].text).value_or(0) > 0;
  warps.frame = FrameFromMi({.items = {{"addr", row["virtual_pc"].text},
                                       {"file", has_source ? row["filename"].text : ""},
                                       {"line", row["line"].text}}});
  const std::uint64_t threads = ParseUnsigned(row["count"].text).value_or(1);
  warps.count = static_cast<std::uint32_t>((threads + kThreadsPerWarp - 1) / kThreadsPerWarp);
  return warps;
}

std::vector<MiValue> AskCudaTable(const AskDebugger& ask, const std::string& command,
                                  std::string_view table, pb::GpuState& state) {
  const MiReply reply = ask(command);
  const MiValue& body = reply.results[table]["body"];
  if (body.name.empty()) {
    const std::string gap =
        reply.lost ? reply.error
                   : fmt::format("cuda-gdb could not answer {}: {}", command,
                                 reply.ok() ? "it gave no table" : OneLine(reply.error));
    if (std::ranges::count(state.gaps(), gap) == 0) state.add_gaps(gap);
  }
  return body.items;
}

}  // namespace

pb::GpuState ReadWithCudaGdb(const AskDebugger& ask, const std::string& core) {
  const MiReply opened = ask(ConsoleCommand("target cudacore " + core));
  if (opened.lost) return Unavailable(kCudaGdb, opened.error);
  if (!opened.ok()) return Unavailable(kCudaGdb, "cuda-gdb: " + opened.error);
  const std::optional<Wave> announced = AnnouncedWarp(opened.console + opened.log);

  pb::GpuState state;
  state.set_source(kCudaGdb);
  for (const MiValue& row :
       AskCudaTable(ask, "-cuda-info-devices", "InfoCudaDevicesTable", state)) {
    pb::GpuState::Agent& agent = *state.add_agents();
    agent.set_id(row["device"].text);
    agent.set_name(row["name"].text);
    agent.set_arch(row["sm_type"].text);
    agent.set_location(row["pci_bus"].text);
    agent.set_supported(true);
  }
  std::vector<Wave> warps;
  for (const MiValue& row :
       AskCudaTable(ask, "-cuda-info-kernels", "InfoCudaKernelsTable", state)) {
    pb::GpuState::Dispatch& kernel = *state.add_dispatches();
    kernel.set_id(row["kernel"].text);
    kernel.set_kernel(GpuFunctionName(row["invocation"].text));
    kernel.set_grid(row["gridDim"].text);
    kernel.set_workgroup(row["blockDim"].text);
    for (const MiValue& run : AskCudaTable(ask, "-cuda-info-threads kernel " + kernel.id(),
                                           "CoalescedInfoCudaThreadsTable", state)) {
      warps.push_back(WarpsOf(run, kernel));
      if (announced && run["current"].text == "*") warps.back().exception = announced->exception;
    }
  }
  if (announced && std::ranges::count(warps, announced->exception, &Wave::exception) == 0) {
    warps.push_back(*announced);
  }

  const auto backtrace = [&](const Wave& warp) {
    return ask(ConsoleCommand("cuda " + warp.name)).ok() ? AskBacktrace(ask, "") : Frames();
  };
  FoldWaves(warps, backtrace, state);
  if (state.gaps().empty() && state.agents().empty()) {
    state.add_gaps("cuda-gdb found no GPU in the dump");
  }
  const auto quiet =
      state.gaps().empty() ? pb::GpuState::STATUS_IDLE : pb::GpuState::STATUS_UNAVAILABLE;
  state.set_status(warps.empty() && state.dispatches().empty() ? quiet : pb::GpuState::STATUS_BUSY);
  return state;
}

}  // namespace torchdog::gpu_stacks
