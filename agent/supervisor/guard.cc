#include "agent/supervisor/guard.h"

#include <algorithm>
#include <map>

namespace torchdog {
namespace {

using Depth = pb::CaptureRequest;

// The first sample of a process has to index its libraries, which for torch takes a while.
constexpr Seconds kSampleBudget{5};
constexpr Seconds kSnapshotBudget{20};
constexpr Seconds kHurriedBudget{2.5};

// What tracing found is not in a snapshot, which only looks.
void CopyAwaitedFiles(const pb::Snapshot& traced, pb::Snapshot& snapshot) {
  std::map<Pid, const pb::Thread*> threads;
  for (const pb::Process& process : traced.processes()) {
    for (const pb::Thread& thread : process.threads()) threads[thread.tid()] = &thread;
  }
  for (pb::Process& process : *snapshot.mutable_processes()) {
    for (pb::Thread& thread : *process.mutable_threads()) {
      if (const auto found = threads.find(thread.tid()); found != threads.end()) {
        *thread.mutable_awaited_files() = found->second->awaited_files();
      }
    }
  }
}

// A snapshot that failed has only gaps. They go on the next best, which says what it is.
pb::Snapshot OrElse(pb::Snapshot wanted, pb::Snapshot fallback, const char* what_it_is) {
  if (!wanted.processes().empty() || fallback.processes().empty()) return wanted;
  fallback.mutable_gaps()->MergeFrom(wanted.gaps());
  fallback.add_gaps(what_it_is);
  return fallback;
}

// A process that is being killed is still listed, but has no stack left.
std::ptrdiff_t ProcessesSeenInto(const pb::Snapshot& sample) {
  return std::ranges::count_if(sample.processes(), [](const pb::Process& process) {
    return !process.threads().empty() && !process.threads(0).frames().empty();
  });
}

constexpr const char* kIsSample = "these stacks are from an earlier sample";

}  // namespace

Guard::Guard(Run& run, StallCallback on_stall)
    : run_(run), on_stall_(std::move(on_stall)), gpu_(run.loop()), inspector_(run.loop()) {}

void Guard::BeginActivity() {
  gpu_evidence_.BeginActivity();
  minidumps_.Forget();
}

void Guard::Watch(const Limits& limits) {
  Rest();
  watchdog_.emplace(run_.settings().frames, limits, run_.Now());
}

void Guard::Moved() {
  ++epoch_;
  EndTrace();
  if (watchdog_) watchdog_->Moved(run_.Now());
}

void Guard::Rest() {
  ++epoch_;
  EndTrace();
  watchdog_.reset();
  fullest_.Clear();
  traced_.Clear();
  gpu_usage_.Clear();
}

void Guard::Tick() {
  if (sampled_in_ != epoch_) inspector_.ReleaseIfIdle();
  if (!watchdog_ || requests_ > 0) return;
  const Watchdog::Step step = watchdog_->Due(run_.Now());
  if (step == Watchdog::Step::kSample || step == Watchdog::Step::kTrace) {
    Sample(step == Watchdog::Step::kTrace);
  } else if (step != Watchdog::Step::kNothing) {
    Convict(step);
  }
}

bool Guard::Conclude() {
  if (!convicted_) return false;
  gpu_evidence_.Finish("the process or the run ended while GPU stacks were being read");
  return true;
}

void Guard::SnapshotNow(StallCallback done) {
  gpu_evidence_.Finish("the run ended while GPU stacks were being read");
  inspector_.Cancel();
  requests_ = 1;  // For good: nothing more is sampled.
  const auto finish = [this, done = std::move(done)](pb::Snapshot snapshot) {
    done(Gather(std::move(snapshot)));
  };
  inspector_.Capture(Request(Depth::DEPTH_FULL, kHurriedBudget),
                     [=, this, end = run_.loop().Now() + kHurriedBudget](pb::Snapshot snapshot) {
                       WriteMinidumps(OrElse(std::move(snapshot), fullest_, kIsSample), {},
                                      end - run_.loop().Now(), finish);
                     });
}

void Guard::SnapshotFault(const pb::CaptureRequest::Held& held, const Inspector::Callback& keep,
                          const std::function<void()>& done) {
  EndTrace();
  ++requests_;
  const auto finish = [=, this](pb::Snapshot whole) {
    --requests_;
    // Time under a debugger is no stall of the test's.
    if (watchdog_ && std::ranges::any_of(whole.processes(), &pb::Process::has_gpu)) Moved();
    keep(std::move(whole));
    done();
  };
  const auto add_gpus = [=, this, since = run_.loop().Now()](pb::Snapshot host) {
    gpu_evidence_.AddToFault(std::move(host), held, held.pid() == target_.main, since, finish);
  };
  CaptureHeld(held, [=, this](pb::Snapshot host) {
    keep(host);
    WriteMinidumps(std::move(host), held, kSnapshotBudget, add_gpus);
  });
}

void Guard::CaptureHeld(const pb::CaptureRequest::Held& held, const Inspector::Callback& done) {
  const auto request = [=, this](Depth::Depth depth, Seconds budget) {
    pb::CaptureRequest with_held = Request(depth, budget);
    *with_held.mutable_held() = held;
    return with_held;
  };
  // Only when the main process is dying is nothing lost by stopping the others.
  if (held.pid() != target_.main) {
    return inspector_.Capture(request(Depth::DEPTH_GENTLE, kSnapshotBudget), done);
  }
  inspector_.Capture(request(Depth::DEPTH_FULL, kSnapshotBudget), [=, this](pb::Snapshot full) {
    if (!full.processes().empty()) return done(std::move(full));
    inspector_.Capture(request(Depth::DEPTH_GENTLE, kSampleBudget), [=](pb::Snapshot gentle) {
      done(OrElse(full, std::move(gentle), "these stacks are from a second, lighter try"));
    });
  });
}

std::optional<Stall> Guard::FullestSample() const {
  if (fullest_.processes().empty()) return std::nullopt;
  return Gather(OrElse({}, fullest_, kIsSample));
}

pb::CaptureRequest Guard::Request(pb::CaptureRequest::Depth depth, Seconds budget) const {
  pb::CaptureRequest request;
  request.set_depth(depth);
  request.set_root(target_.root);
  request.set_with_root(target_.root == target_.main);
  request.set_adopter(target_.adopter);
  request.set_budget_s(budget.count());
  *request.mutable_faulthandler() = target_.faulthandler;
  return request;
}

void Guard::Capture(pb::CaptureRequest request, Inspector::Callback done) {
  ++requests_;
  inspector_.Capture(std::move(request),
                     [this, epoch = epoch_, done = std::move(done)](pb::Snapshot snapshot) {
                       --requests_;
                       if (epoch == epoch_) done(std::move(snapshot));
                     });
}

void Guard::WriteMinidumps(pb::Snapshot snapshot, const pb::CaptureRequest::Held& held,
                           Seconds budget, const Inspector::Callback& done) {
  std::optional<pb::CaptureRequest> request = minidumps_.Request(snapshot, held, budget);
  if (!request) return done(std::move(snapshot));
  ++requests_;
  inspector_.Capture(std::move(*request), [this, snapshot, done](pb::Snapshot failures) {
    --requests_;
    failures.MergeFrom(snapshot);
    done(std::move(failures));
  });
}

void Guard::Sample(bool trace) {
  const Watchdog& watchdog = watchdog_.value();
  const Seconds trace_time = trace ? watchdog.TraceTime(run_.Now()) : Seconds(0);
  pb::CaptureRequest request = Request(Depth::DEPTH_SAMPLE, kSampleBudget + trace_time);
  request.set_trace_s(trace_time.count());
  if (trace) {
    request.mutable_suspects()->Add(watchdog.suspects().begin(), watchdog.suspects().end());
  }
  tracing_ = trace;
  sampled_in_ = epoch_;
  ReadGpuUsage();
  Capture(std::move(request), [this](pb::Snapshot sample) {
    if (sample.gaps().empty()) return Observe(std::move(sample));
    Capture(Request(Depth::DEPTH_STATUS, kSampleBudget), std::bind_front(&Guard::Observe, this));
  });
}

void Guard::ReadGpuUsage() {
  if (target_.devices.empty() || gpu_.busy()) return;
  pb::GpuRequest request = run_.machine().Request(pb::GpuRequest::TASK_USAGE, target_.devices);
  request.set_root(target_.root);
  gpu_.Ask(request, kSnapshotBudget, [this](const pb::GpuReply& reply) {
    const pb::GpuReply::Usage& usage = reply.usage();
    if (usage.has_busy_percent()) gpu_usage_.set_gpu_busy_percent(usage.busy_percent());
    if (usage.has_memory_bytes()) gpu_usage_.set_gpu_memory_bytes(usage.memory_bytes());
  });
}

void Guard::EndTrace() {
  if (std::exchange(tracing_, false)) inspector_.Hurry();
}

void Guard::Observe(pb::Snapshot sample) {
  const bool traced = std::exchange(tracing_, false);
  watchdog_.value().Observe(
      sample, {target_.main, target_.ignore_alarm, traced, std::exchange(gpu_usage_, {})},
      run_.Now());
  if (traced) traced_ = sample;
  if (ProcessesSeenInto(sample) >= ProcessesSeenInto(fullest_)) fullest_ = std::move(sample);
}

// The gentle snapshot comes first, in case stopping the threads goes wrong.
void Guard::Convict(Watchdog::Step verdict) {
  pb::Incident explained;
  watchdog_.value().Explain(verdict, run_.Now(), explained);
  const auto finish = [=, this, epoch = epoch_](pb::Snapshot snapshot) {
    if (epoch != epoch_) return;
    Stall stall = Gather(std::move(snapshot));
    stall.incident.MergeFrom(explained);
    Rest();
    Deliver(std::move(stall));
  };
  Capture(Request(Depth::DEPTH_GENTLE, kSampleBudget), [=, this](pb::Snapshot gentle) {
    gentle = OrElse(std::move(gentle), fullest_, kIsSample);
    Capture(Request(Depth::DEPTH_FULL, kSnapshotBudget), [=, this](pb::Snapshot full) {
      WriteMinidumps(OrElse(std::move(full), gentle, "no thread was stopped for these stacks"), {},
                     kSnapshotBudget, finish);
    });
  });
}

// A debugger can wake the test or kill it. Neither may change the verdict.
void Guard::Deliver(Stall stall) {
  convicted_ = true;
  pb::Snapshot host = std::move(*stall.incident.mutable_snapshot());
  gpu_evidence_.AddToStall(std::move(host), [this, stall](pb::Snapshot whole) mutable {
    convicted_ = false;
    *stall.incident.mutable_snapshot() = std::move(whole);
    on_stall_(std::move(stall));
  });
}

Stall Guard::Gather(pb::Snapshot snapshot) const {
  Stall stall{.circumstances = {.main = target_.main}};
  CopyAwaitedFiles(traced_, snapshot);
  *stall.incident.mutable_snapshot() = std::move(snapshot);
  if (watchdog_) {
    stall.circumstances.elapsed = run_.Now() - watchdog_->start();
    stall.circumstances.polling = watchdog_->polling();
    stall.place = watchdog_->place();
    stall.incident.mutable_readings()->Add(watchdog_->readings().begin(),
                                           watchdog_->readings().end());
  }
  return stall;
}

}  // namespace torchdog
