#include "agent/gpu_stacks/rocgdb.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "agent/gpu_stacks/rocgdb_text.h"
#include "agent/gpu_stacks/waves.h"
#include "common/kernel_name.h"
#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

struct RocgdbTable {
  const char* command;
  const char* name;    // In MI's result, and after "info".
  const char* needed;  // A field without which MI's rows are of no use.
  MiRows (*parse)(std::string_view text);
};

constexpr RocgdbTable kAgents{"-agent-info", "agents", "state", ParseAgentTable};
constexpr RocgdbTable kQueues{"-queue-info", "queues", "target-id", ParseQueueTable};
constexpr RocgdbTable kDispatches{"-dispatch-info", "dispatches", "kernel-function",
                                  ParseDispatchTable};
constexpr RocgdbTable kThreads{"-thread-info", "threads", "target-id", ParseThreadTable};

// "1:2:1" from "AMDGPU Dispatch 1:2:1 (PKID 0)".
std::string IdOf(const MiValue& row) {
  static const RE2 kId(R"(^AMDGPU \w+ (?:\(GPUID )?([\d:?]+))");
  std::string id = row["target-id"].text;
  RE2::PartialMatch(row["target-id"].text, kId, &id);
  return id;
}

// The manual says that sizes are lists, and the source makes them strings.
std::string Dimensions(const MiValue& value) {
  std::vector<std::string_view> sizes;
  sizes.reserve(value.items.size());
  for (const MiValue& size : value.items) sizes.emplace_back(size.text);
  return sizes.empty() ? value.text : fmt::format("[{}]", fmt::join(sizes, ","));
}

class RocgdbReader {
 public:
  explicit RocgdbReader(const AskDebugger& ask) : ask_(ask) {}

  pb::GpuState Read(std::uint32_t pid) {
    state_.set_source(kRocgdb);
    const MiReply attached = Ask(fmt::format("-target-attach {}", pid));
    if (attached.ok()) {
      ReadAgents();
      ReadQueues();
      ReadDispatches();
      ReadWaves();
    } else if (!attached.lost) {
      state_.add_gaps("rocgdb could not attach: " + OneLine(attached.error));
    }
    for (const std::string& warning : GpuWarnings(log_)) state_.add_gaps("rocgdb: " + warning);
    const bool busy = !state_.waves().empty() || !state_.dispatches().empty();
    if (!busy && state_.gaps().empty() && state_.agents().empty()) {
      state_.add_gaps("rocgdb found no GPU in the process");
    }
    // Whatever went wrong may have hidden a kernel.
    const auto quiet =
        state_.gaps().empty() ? pb::GpuState::STATUS_IDLE : pb::GpuState::STATUS_UNAVAILABLE;
    state_.set_status(busy ? pb::GpuState::STATUS_BUSY : quiet);
    return std::move(state_);
  }

 private:
  MiReply Ask(const std::string& command) {
    MiReply reply = ask_(command);
    console_ += reply.console;
    // An error is also logged, and is reported where it is met.
    if (reply.ok() || reply.lost || command.starts_with("-target")) log_ += reply.log;
    if (reply.lost && !std::exchange(lost_, true)) state_.add_gaps(reply.error);
    return reply;
  }

  MiRows Rows(const RocgdbTable& table) {
    MiReply reply = Ask(table.command);
    const MiValue& list = reply.results[table.name];
    const auto is_whole = [&](const MiValue& row) { return !row[table.needed].text.empty(); };
    if (!list.name.empty() && std::ranges::all_of(list.items, is_whole)) return list.items;

    reply = Ask(ConsoleCommand(fmt::format("info {}", table.name)));
    MiRows rows = table.parse(reply.console);
    if (!reply.ok() && !reply.lost) {
      state_.add_gaps(
          fmt::format("rocgdb could not list the {}: {}", table.name, OneLine(reply.error)));
    } else if (rows.empty() && reply.console.find("AMDGPU ") != std::string::npos) {
      state_.add_gaps(fmt::format("rocgdb's table of {} is in an unknown form", table.name));
    }
    return rows;
  }

  void ReadAgents() {
    for (const MiValue& row : Rows(kAgents)) {
      pb::GpuState::Agent& agent = *state_.add_agents();
      agent.set_id(IdOf(row));
      agent.set_name(row["name"].text);
      agent.set_arch(row["architecture"].text);
      agent.set_location(row["location"].text);
      agent.set_supported(row["state"].text != "U");
      if (!agent.supported()) {
        state_.add_gaps(fmt::format("rocgdb does not support {} ({}) at {}", agent.name(),
                                    agent.arch(), agent.location()));
      }
    }
  }

  void ReadQueues() {
    for (const MiValue& row : Rows(kQueues)) {
      pb::GpuState::Queue& queue = *state_.add_queues();
      queue.set_id(IdOf(row));
      queue.set_type(row["type"].text);
      if (const auto read = ParseUnsigned(row["read"].text)) queue.set_read(*read);
      if (const auto write = ParseUnsigned(row["write"].text)) queue.set_write(*write);
    }
  }

  void ReadDispatches() {
    for (const MiValue& row : Rows(kDispatches)) {
      pb::GpuState::Dispatch& dispatch = *state_.add_dispatches();
      dispatch.set_id(IdOf(row));
      dispatch.set_kernel(GpuFunctionName(row["kernel-function"].text));
      dispatch.set_grid(Dimensions(row["grid"]));
      dispatch.set_workgroup(Dimensions(row["workgroup"]));
    }
  }

  // A wave's id is its dispatch's and one more number. On gfx90a the dispatch can be unknown.
  std::string KernelOf(std::string_view wave) const {
    const auto& dispatches = state_.dispatches();
    const auto found =
        std::ranges::find(dispatches, wave.substr(0, wave.rfind(':')), &pb::GpuState::Dispatch::id);
    return found == dispatches.end() ? "" : found->kernel();
  }

  void ReadWaves() {
    const MiRows threads = Rows(kThreads);
    const std::map<std::string, std::string> signals = ParseSignals(console_);
    std::vector<Wave> waves;
    for (const MiValue& row : threads) {
      if (!row["target-id"].text.starts_with("AMDGPU Wave")) continue;
      const MiValue& frame = row["frame"];
      const auto signal = signals.find(row["id"].text);
      waves.push_back(
          {.name = row["target-id"].text,
           .selector = row["id"].text,
           .kernel = KernelOf(IdOf(row)),
           .exception = signal == signals.end() ? "" : signal->second,
           .frame = frame.text.empty() ? FrameFromMi(frame) : FrameFromText(frame.text)});
    }
    const AskDebugger ask = [this](const std::string& command) { return Ask(command); };
    FoldWaves(waves, [&](const Wave& wave) { return AskBacktrace(ask, wave.selector); }, state_);
  }

  const AskDebugger& ask_;
  pb::GpuState state_;
  std::string console_;
  std::string log_;
  bool lost_ = false;
};

}  // namespace

pb::GpuState ReadWithRocgdb(const AskDebugger& ask, std::uint32_t pid) {
  return RocgdbReader(ask).Read(pid);
}

}  // namespace torchdog::gpu_stacks
