#include "agent/standing/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <utility>

#include "agent/gpu/gpu_call.h"
#include "agent/standing/log.h"
#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr std::size_t kFaultWidth = 400;

void CopyLabels(const Labels& detected, std::initializer_list<const char*> keys,
                google::protobuf::Map<std::string, std::string>& labels) {
  for (const char* key : keys) {
    if (detected.contains(key)) labels[key] = detected.at(key);
  }
}

pb::Offer::Python OfferOf(const EnvironmentConfig& environment, Labels detected,
                          const Labels& agents) {
  pb::Offer::Python python;
  python.set_name(environment.name);
  python.set_installs(!environment.setup.empty());
  // In the order in which a run is given them.
  for (const auto& [key, value] : agents) detected[key] = value;
  CopyLabels(detected, {"python", "torch", "rocm", "cuda"}, *python.mutable_labels());
  for (const auto& [key, value] : environment.labels) (*python.mutable_labels())[key] = value;
  return python;
}

}  // namespace

Survey Surveyor::Take() {
  Survey survey;
  Settings without_gpus = config_.settings;
  without_gpus.gpus = GpuUse::kOff;
  Interpreters fixed;
  Interpreters installed;
  for (const EnvironmentConfig& environment : config_.environments) {
    const std::optional<Interpreter> interpreter = Examine(environment);
    if (interpreter) (environment.setup.empty() ? fixed : installed).push_back(interpreter);
    if (!interpreter && environment.setup.empty()) continue;
    *survey.offer.add_environments() = OfferOf(
        environment, Machine(loop_, without_gpus, interpreter).Labels(), config_.settings.labels);
  }
  for (const SuiteConfig& suite : config_.suites) survey.offer.add_suites(suite.name);
  surveyed_ = true;

  // What a set-up step installed is asked last, so that a broken nightly is not blamed on the GPUs.
  if (fixed.empty()) fixed.emplace_back();
  fixed.insert(fixed.end(), installed.begin(), installed.end());
  const Machine machine = FindGpus(fixed);
  if (!fullest_ || machine.gpus().devices_size() >= fullest_->gpus().devices_size()) {
    fullest_ = machine;
  }
  survey.fault = Ellipsize(OneLine(FaultOf(machine)), kFaultWidth);

  const Labels detected = fullest_->Labels();
  survey.runner = detected.at("runner");
  *survey.offer.mutable_gpus() = machine.gpus();
  auto& labels = *survey.offer.mutable_labels();
  CopyLabels(detected, {"arch", "os"}, labels);
  for (const auto& [key, value] : config_.settings.labels) labels[key] = value;
  return survey;
}

std::optional<Interpreter> Surveyor::Examine(const EnvironmentConfig& environment) {
  try {
    Interpreter interpreter = Interpreter::Find(loop_, environment.python);
    if (environment.setup.empty()) interpreter.RequirePytest();
    troubles_.erase(environment.name);
    return interpreter;
  } catch (const Cancelled&) {
    throw;
  } catch (const std::runtime_error& error) {
    if (!environment.setup.empty()) return std::nullopt;
    if (!surveyed_) throw;
    if (std::exchange(troubles_[environment.name], error.what()) != error.what()) {
      LogWarning(
          fmt::format("the environment {} is withdrawn: {}", environment.name, error.what()));
    }
    return std::nullopt;
  }
}

// The GPU runtime may be in any of their wheels. The first that has something to say decides.
Machine Surveyor::FindGpus(const Interpreters& interpreters) {
  std::optional<Machine> best;
  for (const std::optional<Interpreter>& interpreter : interpreters) {
    Machine machine(loop_, config_.settings, interpreter);
    const bool listed = !machine.gpus().devices().empty() && machine.gpus().source() != "sysfs";
    if (listed || !machine.listing_failure().empty()) return machine;
    if (!best || best->gpus().devices().empty()) best = std::move(machine);
  }
  return best.value();
}

std::string Surveyor::FaultOf(const Machine& machine) {
  const auto count = static_cast<std::uint32_t>(machine.gpus().devices_size());
  std::vector<std::string> faults(count);
  std::list<GpuCall> calls;
  std::uint32_t awaited = count;
  for (std::uint32_t id = 0; id < count; ++id) {
    const auto on_reply = [&, id](const pb::GpuReply& reply) {
      if (const std::string fault = reply.failure() + reply.fault(); !fault.empty()) {
        faults[id] = fmt::format("{} failed its health check: {}", machine.NameOf(id), fault);
      }
      if (--awaited == 0) loop_.Stop();
    };
    calls.emplace_back(loop_).Ask(machine.Request(pb::GpuRequest::TASK_PROBE, {id}),
                                  machine.patience(), on_reply);
  }
  if (count > 0) loop_.RunUnlessCancelled();
  faults.push_back(machine.listing_failure().empty() ? Vanished(machine)
                                                     : machine.listing_failure());
  std::erase(faults, "");
  return fmt::to_string(fmt::join(faults, "; "));
}

std::string Surveyor::Vanished(const Machine& machine) const {
  const auto& before = fullest_.value().gpus().devices();
  const auto& now = machine.gpus().devices();
  if (now.size() >= before.size()) return "";
  // Without addresses to go by, it is taken to be the last.
  const auto gone = std::find_if(before.begin(), before.end() - 1, [&](const pb::Device& device) {
    return std::ranges::count(now, device.pci(), &pb::Device::pci) == 0;
  });
  return fmt::format("{} has vanished; {} of {} are left",
                     fullest_->NameOf(static_cast<std::uint32_t>(gone - before.begin())),
                     now.size(), before.size());
}

}  // namespace torchdog
