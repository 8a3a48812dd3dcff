// The last lines of a run: all that someone who reads only the end of a log will see.
#pragma once

#include <map>
#include <string>

#include "agent/journal/run_folder.h"
#include "common/display/style.h"
#include "common/ledger.h"
#include "proto/fleet.pb.h"

namespace torchdog {

// "612 passed, 1 hung"
std::string FormatCounts(const std::map<pb::Outcome, std::size_t>& counts, const Style& style);
// "TIMED OUT"
std::string OutcomeTag(pb::Outcome outcome, const Style& style);

std::string FormatSummary(const Ledger& ledger, const RunFolder& folder, const Style& style);
// Of the whole run, from the server's last word to a member.
std::string FormatSharedSummary(const std::string& key, const pb::PoolReply& reply,
                                const Style& style);

}  // namespace torchdog
