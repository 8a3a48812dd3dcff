// How long a suite's tests took on this machine before. It is only a cache: losing it, or failing
// to write it, costs some balance and nothing else.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "agent/os/file.h"
#include "common/durations.h"
#include "common/ledger.h"

namespace torchdog {

class History {
 public:
  History() = default;
  // One history serves every torch and ROCm version, but only one architecture, OS and config.
  History(const std::string& rootdir, const std::map<std::string, std::string>& labels);

  // Goes by a server's history of the file instead, for this run.
  void Borrow(const std::string& file, const pb::FileHistory& history);

  std::optional<Seconds> FileEstimate(const std::string& file) const;
  std::optional<Seconds> Estimate(std::string_view test) const;
  std::optional<Seconds> LongestPass(std::string_view test) const;

  // Adds a run to whatever the file holds by now. Throws MachineError.
  void Save(const Ledger& ledger);

 private:
  void Load();

  std::optional<Path> path_;
  std::map<std::string, Durations, std::less<>> files_;
};

}  // namespace torchdog
