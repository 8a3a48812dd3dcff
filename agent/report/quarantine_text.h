// A quarantine, for people.
#pragma once

#include <string>

#include "common/display/style.h"
#include "proto/quarantine_api.pb.h"

namespace torchdog {

std::string FormatQuarantine(const pb::QuarantineList& list, const Style& style);
// All of one entry, with its tests.
std::string FormatQuarantineEntry(const pb::QuarantineStatus& status, const Style& style);
// `verb` is such as "Added".
std::string FormatQuarantineChange(const std::string& verb, const pb::QuarantineChange& change);

// "1 entry has expired (a) and 2 are ready for release (b, c)", or nothing.
std::string SummarizeStale(const pb::QuarantineList& list);

}  // namespace torchdog
