// What this machine knows about quarantines. It is only a cache: losing it delays a release.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/journal/run_folder.h"
#include "common/quarantine/evidence.h"

namespace torchdog {

// Throws UsageError, which names the file.
std::vector<quarantine::Entry> ReadQuarantineFile(const std::string& path);

// Evidence is in step with the entries. Saving throws MachineError.
std::vector<quarantine::Evidence> RecallEvidence(std::span<const quarantine::Entry> entries);
void SaveEvidence(std::span<const quarantine::Entry> entries,
                  std::span<const quarantine::Evidence> evidence);

// Adds each of the runs in a folder's journal. Throws UsageError.
void GatherRuns(const RunFolder& folder, const Ledger& ledger, const Quarantine& list,
                std::span<quarantine::Evidence> evidence);

pb::QuarantineList Assess(std::span<const quarantine::Entry> entries,
                          std::span<const quarantine::Evidence> evidence, std::int64_t now);

// A server's list as it was last seen, for when the server is down. Saving throws MachineError.
pb::QuarantineList RecallServerList(const std::string& server);
void SaveServerList(const std::string& server, const pb::QuarantineList& list);

}  // namespace torchdog
