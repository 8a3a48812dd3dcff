// The quarantine file: a YAML list of entries. configs/quarantine.yaml is an example.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/quarantine/entry.h"

namespace torchdog::quarantine {

// Throws UsageError, with the line.
std::vector<Entry> ParseYaml(std::string_view text);
std::string ToYaml(std::span<const Entry> entries);

// These leave the rest of a file as it is, with its comments. They throw UsageError.
// Each entry takes the place of the one with its id, or else goes at the end.
std::string WithEntries(std::string text, std::span<const Entry> entries);
// The comment just above an entry goes with it.
std::string WithoutEntries(std::string text, std::span<const Entry> entries);

}  // namespace torchdog::quarantine
