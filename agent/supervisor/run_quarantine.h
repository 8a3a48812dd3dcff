// The quarantine of one run: the entries of its file and of its server.
#pragma once

#include <vector>

#include "agent/supervisor/run.h"
#include "common/quarantine/cover.h"

namespace torchdog {

class RunQuarantine {
 public:
  // Reads the file, if there is one. Throws UsageError.
  explicit RunQuarantine(const Settings& settings);

  std::string FileAsYaml() const;

  // Asks the server, for a few seconds at most, and puts the entries in force.
  void Enforce(Run& run);
  // Once the tests have ended: remembers what they showed, and points out entries that are stale.
  void Review(Run& run) const;

 private:
  void Fetch(Run& run);
  quarantine::Coverage::Probes ChooseProbes(Run& run) const;

  std::vector<quarantine::Entry> file_;
  pb::QuarantineList server_;
};

}  // namespace torchdog
