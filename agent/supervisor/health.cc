#include "agent/supervisor/health.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/os/system.h"
#include "common/signature.h"
#include "common/text.h"

namespace torchdog {
namespace {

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

void Health::CheckAll() {
  RequireGpu();
  if (pool_.Working().empty() || run_.ending() != pb::RunFinished::ENDING_COMPLETE) return;
  Probe(pool_.Working(), [this](const Faults& faults) {
    RecordBroken(faults, pb::PHASE_STARTUP);
    EndIfNoneWorks();
    run_.Stop();
  });
  run_.Loop({.tick = [] {}, .cut_off = [this](const std::string&) { run_.Stop(); }});
  inquiries_.clear();
}

void Health::Investigate(Suspicion suspicion, std::function<void(Finding)> done) {
  const DeviceIds devices(suspicion.incident.devices().begin(), suspicion.incident.devices().end());
  const auto known = std::ranges::find_if(devices, [&](auto id) { return pool_.IsBroken(id); });
  if (known != devices.end()) {
    Excuse(std::move(suspicion), run_.machine().NameOf(*known) + " is broken.");
    return done(Finding::kExcused);
  }
  Probe(devices,
        [this, suspicion = std::move(suspicion), done = std::move(done)](const Faults& faults) {
          if (faults.empty()) return done(Finding::kGpuWorks);
          const std::string& test = suspicion.incident.test();
          const bool excused = test.empty() || excused_tests_.insert(test).second;
          excused ? Excuse(suspicion, Describe(faults))
                  : RecordBroken(faults, suspicion.incident.phase());
          EndIfNoneWorks();
          done(excused ? Finding::kExcused : Finding::kBreaksGpus);
        });
}

void Health::Probe(const DeviceIds& devices, std::function<void(const Faults&)> done) {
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
  incident.set_kind(pb::Incident::KIND_INFRA);
  incident.set_reason(why + " " + incident.reason());
  const std::size_t place = std::min(incident.signature().find(": "), incident.signature().size());
  incident.set_signature(std::string(kBrokenGpuSignature) + incident.signature().substr(place));
  run_.recorder().Record(event);
  if (!suspicion.attempt) return;
  *event.mutable_attempt() = std::move(*suspicion.attempt);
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
  } else if (VariableThatNeedsGpu() && versions.contains("torch") && !versions.contains("rocm") &&
             !versions.contains("cuda")) {
    problem = fmt::format("torch {} is built for the CPU alone", versions.at("torch"));
  }
  if (problem.empty()) return;
  run_.End(pb::RunFinished::ENDING_BROKEN,
           fmt::format("{} needs a GPU, but none is usable: {}", *need, problem));
}

void Health::EndIfNoneWorks() {
  if (pool_.Working().empty()) run_.End(pb::RunFinished::ENDING_BROKEN, "no working GPU is left");
}

}  // namespace torchdog
