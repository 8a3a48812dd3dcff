#include "agent/gpu_stacks/gpu_inspector.h"

#include <algorithm>
#include <map>
#include <utility>

#include "agent/gpu_stacks/debugger.h"
#include "agent/gpu_stacks/gpu_process.h"
#include "agent/gpu_stacks/waves.h"
#include "common/error.h"

namespace torchdog::gpu_stacks {
namespace {

static_assert(kGpuGrace > kTimeToLeave);

// A forked child has its parent's device open, but none of the runtime's threads.
enum class Interest { kHeld, kWaiting, kInRuntime, kDeviceOpen };

std::optional<Interest> InterestIn(const FrameRules& rules, const pb::Process& process, Pid held) {
  bool in_runtime = false;
  bool waiting = false;
  for (const pb::Thread& thread : process.threads()) {
    in_runtime |= std::ranges::any_of(thread.frames(), [&](const pb::Frame& frame) {
      return rules.Is(FrameRole::kGpuRuntime, frame);
    });
    // The runtime's own threads always look as if they wait.
    const bool is_python =
        std::ranges::count(thread.frames(), pb::Frame::KIND_PYTHON, &pb::Frame::kind) > 0;
    const auto wait = rules.FindWaiting(thread);
    waiting |=
        wait && wait->role != FrameRole::kIdle && (is_python || thread.tid() == process.pid());
  }
  if (!in_runtime && !HasGpuOpen(process.pid())) return std::nullopt;
  if (process.pid() == held) return Interest::kHeld;
  if (waiting) return Interest::kWaiting;
  return in_runtime ? Interest::kInRuntime : Interest::kDeviceOpen;
}

}  // namespace

std::vector<Pid> GpuUsers(const FrameRules& rules, const pb::Snapshot& snapshot, Pid held) {
  std::multimap<Interest, Pid> ranked;
  for (const pb::Process& process : snapshot.processes()) {
    if (const auto interest = InterestIn(rules, process, held)) {
      ranked.emplace(*interest, process.pid());
    }
  }
  std::vector<Pid> pids;
  pids.reserve(ranked.size());
  for (const auto& [interest, pid] : ranked) pids.push_back(pid);
  return pids;
}

GpuInspector::GpuInspector(EventLoop& loop, const pb::GpuStacksRequest& request, pb::Snapshot host,
                           Callback done)
    : snapshot_(std::move(host)),
      done_(std::move(done)),
      awaited_(request.pids().begin(), request.pids().end()),
      deadline_(loop) {
  try {
    helper_ = Helper::Start(loop, kGpuInspectorCommand);
  } catch (const MachineError& error) {
    deadline_.Start(Seconds(0), [this, why = std::string(error.what())] { Finish(why); });
    return;
  }
  const Seconds budget(request.budget_s());
  const auto late = [this] { Finish("time ran out for GPU stacks (--gpu-stacks-timeout)"); };
  const auto on_data = [this](std::string_view bytes) {
    frames_.Add(bytes);
    for (pb::GpuStacksReply reply; frames_.Next(reply);) OnReply(reply);
  };
  helper_->output->Read([](std::string_view) {});
  helper_->link->Read(on_data, [this, late, &loop, end = loop.Now() + budget] {
    helper_.reset();
    loop.Now() >= end ? late() : Finish("the process that reads GPU stacks died");
  });
  helper_->link->Write(Framed(request));
  deadline_.Start(budget + kGpuGrace, late);
}

GpuInspector::~GpuInspector() { Abandon(); }

void GpuInspector::OnReply(const pb::GpuStacksReply& reply) {
  snapshot_.MergeFrom(reply.tree());
  awaited_.erase(reply.pid());
  for (pb::Process& process : *snapshot_.mutable_processes()) {
    if (process.pid() == reply.pid() && reply.has_state()) *process.mutable_gpu() = reply.state();
  }
}

void GpuInspector::Finish(const std::string& why) {
  Abandon();
  deadline_.Cancel();
  for (pb::Process& process : *snapshot_.mutable_processes()) {
    if (awaited_.contains(process.pid())) *process.mutable_gpu() = Unavailable("", why);
  }
  if (const Callback done = std::exchange(done_, {})) done(std::move(snapshot_));
}

void GpuInspector::Abandon() {
  if (!helper_) return;
  for (const Pid debugger : Descendants(helper_->pid)) Kill(debugger);
  Kill(helper_->pid);
  helper_.reset();
}

}  // namespace torchdog::gpu_stacks
