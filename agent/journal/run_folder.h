// Where a run's files are.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "agent/os/file.h"
#include "common/ledger.h"

namespace torchdog {

class RunFolder {
 public:
  explicit RunFolder(Path path) : path_(std::move(path)) {}

  // Prepares a folder for a new run: a fresh one if `path` is empty. Throws UsageError if it holds
  // an earlier run, unless told to overwrite that. Files that are not torchdog's are left alone.
  static RunFolder Claim(const std::string& path, bool overwrite);
  // A folder that holds a run, given as itself or as its journal. Throws UsageError.
  static RunFolder Find(const Path& path);

  // Makes this folder's journal from those of `parts`, each run once.
  void Merge(std::span<const RunFolder> parts) const;

  const Path& path() const { return path_; }
  Path Journal() const { return path_ / "journal.pb"; }
  Path Results() const { return path_ / "results.json"; }
  Path JUnit() const { return path_ / "junit.xml"; }
  Path Html() const { return path_ / "report.html"; }
  Path GpuCores() const { return path_ / "gpu-cores"; }
  // It is there while a server does not have all of the journal.
  Path Unsent() const { return path_ / "unsent"; }
  void MarkUnsent() const;  // Throws MachineError.
  // Relative to the run folder. Incidents are numbered from 1.
  static Path Incident(std::size_t number) { return Path("incidents") / std::to_string(number); }

 private:
  Path path_;
};

// Folds a whole journal. One that is torn or damaged is read up to there, with a warning.
Ledger ReadLedger(const RunFolder& folder, std::vector<std::string>& warnings);

}  // namespace torchdog
