// Probes the GPUs before and after a run, and after each incident, so that a broken one is not
// blamed on tests.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "agent/gpu/gpu_call.h"
#include "agent/supervisor/run.h"
#include "common/device_pool.h"

namespace torchdog {

// An incident that is recorded, but may yet prove to be a GPU's doing.
struct Suspicion {
  pb::Incident incident;
  std::optional<pb::Attempt> attempt;
};

// The option or the variable by which a run is no good without a GPU, if there is one.
std::optional<std::string> WhatNeedsGpu(const Settings& settings);

class Health {
 public:
  explicit Health(Run& run);

  DevicePool& pool() { return pool_; }
  bool busy() const { return !inquiries_.empty(); }

  // Runs the loop until every GPU is probed. Ends the run if it needs a GPU and none works.
  void CheckBefore();
  // A GPU that is lost can make tests skip, and so look green.
  void CheckAfter();

  enum class Finding {
    kGpuWorks,
    kExcused,     // The incident is now the machine's, and the attempt no longer counts.
    kBreaksGpus,  // It is the second GPU that this test has left broken. It must not get a third.
  };
  // Probes the incident's devices, once its processes are dead.
  void Investigate(Suspicion suspicion, std::function<void(Finding)> done);

  // Whether a plain failure on these devices is worth a look at them, and that look.
  bool Doubts(const pb::Attempt& failure, const DeviceIds& devices);
  void Investigate(const pb::Attempt& failure, const DeviceIds& devices,
                   std::function<void(Finding)> done);

 private:
  using Faults = std::map<std::uint32_t, std::string>;

  struct Inquiry {
    std::list<GpuCall> calls;
    std::size_t awaited = 0;
    Faults faults;
  };

  // `done` gets the devices that it has found to be broken.
  void Probe(const DeviceIds& devices, const std::function<void(const Faults&)>& done);
  void ProbeAll(pb::Phase phase);
  std::optional<std::uint32_t> FirstBroken(const DeviceIds& devices) const;
  Finding Accuse(const std::string& test, std::uint32_t device);
  void Excuse(Suspicion suspicion, const std::string& why);
  void Excuse(pb::Attempt attempt);
  void RecordBroken(const Faults& faults, pb::Phase phase);
  std::string Describe(const Faults& faults) const;
  void RequireGpu();
  void ReportSilentRuntime();
  void EndIfNoneWorks();

  Run& run_;
  DevicePool pool_;
  std::list<Inquiry> inquiries_;
  std::map<std::string, std::uint32_t> excused_on_;  // The broken device, by test.
  std::map<std::pair<DeviceIds, std::string>, Seconds> last_doubted_;  // By family of error.
};

}  // namespace torchdog
