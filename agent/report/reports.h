// Writes a run folder's files from its journal. Every function throws MachineError.
#pragma once

#include "agent/journal/run_folder.h"
#include "common/display/style.h"
#include "common/verdict.h"

namespace torchdog {

// Called as each incident happens, so that its files are there however the run ends.
void WriteIncident(const RunFolder& folder, std::size_t number, const pb::Incident& incident,
                   const FrameRules& rules);

// results.json, junit.xml and any incident's folder that is missing.
void WriteData(const RunFolder& folder, const Ledger& ledger, const Verdict& verdict,
               const FrameRules& rules);
// report.html
void WritePage(const RunFolder& folder, const Ledger& ledger, const Verdict& verdict,
               const FrameRules& rules);
// Both.
void WriteReports(const RunFolder& folder, const Ledger& ledger, const Verdict& verdict,
                  const FrameRules& rules);

}  // namespace torchdog
