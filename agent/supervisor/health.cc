#include "agent/supervisor/health.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/os/system.h"
#include "common/signature.h"
#include "common/text.h"

namespace torchdog {
namespace {

// A thousand tests that fail in one library should not each wait for a probe.
constexpr Seconds kBetweenDoubts{30};

bool InvolvesGpu(const pb::Incident& incident) {
  return incident.cause() == pb::Incident::CAUSE_GPU_WAIT || !incident.family().empty() ||
         incident.kind() == pb::Incident::KIND_GPU_FAULT || !incident.kernel().empty();
}

// With these, PyTorch's tests pass by running nothing if there is no GPU.
std::optional<std::string> VariableThatNeedsGpu() {
  if (GetVariable("PYTORCH_TEST_WITH_ROCM") == "1") return "PYTORCH_TEST_WITH_ROCM=1";
  const std::string filter = GetVariable("PYTORCH_TESTING_DEVICE_ONLY_FOR").value_or("");
  const bool gpu_only = std::ranges::all_of(Split(filter, ','), [](std::string_view device) {
    return Trim(device) == "cuda" || Trim(device) == "hip";
  });
  if (gpu_only && !filter.empty()) return "PYTORCH_TESTING_DEVICE_ONLY_FOR=" + filter;
  return std::nullopt;
}

}  // namespace

std::optional<std::string> WhatNeedsGpu(const Settings& settings) {
  if (!settings.require_gpu.value_or(settings.gpus != GpuUse::kOff)) return std::nullopt;
  return settings.require_gpu ? "--require-gpu" : VariableThatNeedsGpu();
}

Health::Health(Run& run)
    : run_(run),
      pool_(static_cast<std::size_t>(run.machine().gpus().devices_size()), run.settings().jobs,
            run.settings().gpus == GpuUse::kAll) {}

void Health::CheckBefore() {
  RequireGpu();
  ReportSilentRuntime();
  if (run_.ending() == pb::RunFinished::ENDING_COMPLETE) ProbeAll(pb::PHASE_STARTUP);
}

void Health::CheckAfter() {
  if (run_.ending() < pb::RunFinished::ENDING_CUT_OFF) ProbeAll(pb::PHASE_EXIT);
}

void Health::Investigate(Suspicion suspicion, std::function<void(Finding)> done) {
  DeviceIds devices(suspicion.incident.devices().begin(), suspicion.incident.devices().end());
  const std::optional<std::uint32_t> broken = FirstBroken(devices);
  std::erase_if(devices, [this](auto id) { return pool_.IsBroken(id); });
  // Of the workers that share a GPU, it need not be the culprit that is investigated first.
  if (broken && (devices.empty() || InvolvesGpu(suspicion.incident))) {
    const Finding finding = Accuse(suspicion.incident.test(), *broken);
    if (finding == Finding::kExcused) {
      Excuse(std::move(suspicion), run_.machine().NameOf(*broken) + " is broken.");
    }
    return done(finding);
  }
  Probe(devices,
        [this, suspicion = std::move(suspicion), done = std::move(done)](const Faults& faults) {
          if (faults.empty()) return done(Finding::kGpuWorks);
          const Finding finding = Accuse(suspicion.incident.test(), faults.begin()->first);
          finding == Finding::kExcused ? Excuse(suspicion, Describe(faults))
                                       : RecordBroken(faults, suspicion.incident.phase());
          EndIfNoneWorks();
          done(finding);
        });
}

bool Health::Doubts(const pb::Attempt& failure, const DeviceIds& devices) {
  if (devices.empty() || failure.rerun() || !IsFailure(failure.outcome())) return false;
  if (FirstBroken(devices)) return true;
  // A worker that has run out of memory still holds it, so a probe could tell nothing.
  if (failure.family().empty() || failure.family() == "out_of_memory") return false;
  const auto [last, is_new] = last_doubted_.try_emplace({devices, failure.family()}, run_.Now());
  if (!is_new && run_.Now() - last->second < kBetweenDoubts) return false;
  last->second = run_.Now();
  return true;
}

void Health::Investigate(const pb::Attempt& failure, const DeviceIds& devices,
                         std::function<void(Finding)> done) {
  if (FirstBroken(devices)) {
    Excuse(failure);
    return done(Finding::kExcused);
  }
  Probe(devices, [this, failure, done = std::move(done)](const Faults& faults) {
    if (faults.empty()) return done(Finding::kGpuWorks);
    const Finding finding =
        Accuse(run_.ledger().entries()[failure.entry()].id, faults.begin()->first);
    RecordBroken(faults, pb::PHASE_CALL);
    if (finding == Finding::kExcused) Excuse(failure);
    EndIfNoneWorks();
    done(finding);
  });
}

void Health::ProbeAll(pb::Phase phase) {
  if (pool_.Working().empty()) return;
  Probe(pool_.Working(), [this, phase](const Faults& faults) {
    RecordBroken(faults, phase);
    EndIfNoneWorks();
    run_.Stop();
  });
  run_.Loop({.tick = [] {}, .cut_off = [this](const std::string&) { run_.Stop(); }});
  inquiries_.clear();
}

std::optional<std::uint32_t> Health::FirstBroken(const DeviceIds& devices) const {
  const auto broken = std::ranges::find_if(devices, [&](auto id) { return pool_.IsBroken(id); });
  return broken == devices.end() ? std::nullopt : std::optional(*broken);
}

Health::Finding Health::Accuse(const std::string& test, std::uint32_t device) {
  const bool is_first =
      test.empty() || excused_on_.try_emplace(test, device).first->second == device;
  return is_first ? Finding::kExcused : Finding::kBreaksGpus;
}

void Health::Probe(const DeviceIds& devices, const std::function<void(const Faults&)>& done) {
  const auto inquiry = inquiries_.insert(inquiries_.end(), Inquiry{.awaited = devices.size()});
  const Machine& machine = run_.machine();
  for (const std::uint32_t id : devices) {
    pool_.Suspect(id);
    const auto on_reply = [this, inquiry, id, done](const pb::GpuReply& reply) {
      pool_.Clear(id);
      if (const std::string fault = reply.failure() + reply.fault(); !fault.empty()) {
        pool_.Condemn(id);
        inquiry->faults[id] = fault;
      } else if (!reply.untested().empty()) {
        run_.console().Notice(fmt::format("{} could not be checked: {}", run_.machine().NameOf(id),
                                          reply.untested()));
      }
      if (--inquiry->awaited > 0) return;
      const Faults faults = std::move(inquiry->faults);
      inquiries_.erase(inquiry);
      done(faults);
    };
    inquiry->calls.emplace_back(run_.loop())
        .Ask(machine.Request(pb::GpuRequest::TASK_PROBE, {id}), machine.patience(), on_reply);
  }
}

void Health::Excuse(Suspicion suspicion, const std::string& why) {
  pb::Event event;
  pb::Incident& incident = *event.mutable_incident() = std::move(suspicion.incident);
  incident.set_replaces(true);
  incident.clear_cover();
  incident.set_kind(pb::Incident::KIND_INFRA);
  incident.set_reason(why + " " + incident.reason());
  const std::size_t place = std::min(incident.signature().find(": "), incident.signature().size());
  incident.set_signature(std::string(kBrokenGpuSignature) + incident.signature().substr(place));
  run_.recorder().Record(std::move(event));
  if (suspicion.attempt) Excuse(std::move(*suspicion.attempt));
}

void Health::Excuse(pb::Attempt attempt) {
  pb::Event event;
  *event.mutable_attempt() = std::move(attempt);
  event.mutable_attempt()->set_replaces(true);
  event.mutable_attempt()->set_rerun(true);
  run_.recorder().Record(std::move(event));
}

void Health::RecordBroken(const Faults& faults, pb::Phase phase) {
  for (const auto& fault : faults) {
    pb::Event event;
    pb::Incident& incident = *event.mutable_incident();
    incident.set_kind(pb::Incident::KIND_INFRA);
    incident.set_phase(phase);
    incident.set_reason(Describe({fault}));
    incident.set_signature(std::string(kBrokenGpuSignature));
    incident.add_devices(fault.first);
    run_.recorder().Record(std::move(event));
  }
}

std::string Health::Describe(const Faults& faults) const {
  std::vector<std::string> sentences;
  for (const auto& [id, fault] : faults) {
    sentences.push_back(
        fmt::format("{} failed its health check: {}.", run_.machine().NameOf(id), fault));
  }
  return fmt::to_string(fmt::join(sentences, " "));
}

void Health::RequireGpu() {
  const std::optional<std::string> need = WhatNeedsGpu(run_.settings());
  if (!need) return;
  const auto& versions = run_.machine().environment().versions();
  std::string problem;
  if (pool_.Working().empty()) {
    problem = run_.machine().WhyNoGpu();
  } else if (VariableThatNeedsGpu() && versions.contains("torch") &&
             !run_.machine().HasGpuTorch()) {
    problem = fmt::format("torch {} is built for the CPU alone", versions.at("torch"));
  }
  if (problem.empty()) return;
  run_.End(pb::RunFinished::ENDING_BROKEN,
           fmt::format("{} needs a GPU, but none is usable: {}", *need, problem));
}

// It is the machine's fault if the tests' torch would use that runtime too.
void Health::ReportSilentRuntime() {
  const std::string& failure = run_.machine().listing_failure();
  if (failure.empty()) return;
  if (!pool_.Working().empty() || !run_.machine().HasGpuTorch()) {
    return run_.console().Notice(failure);
  }
  run_.End(pb::RunFinished::ENDING_BROKEN, failure + ". To run without GPUs, give --gpus off");
}

void Health::EndIfNoneWorks() {
  if (pool_.Working().empty()) run_.End(pb::RunFinished::ENDING_BROKEN, "no working GPU is left");
}

}  // namespace torchdog
