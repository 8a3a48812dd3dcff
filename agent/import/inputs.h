// Finds and reads the files that a user names.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "agent/import/account.h"
#include "common/duration.h"

namespace torchdog::importer {

struct Inputs {
  std::vector<Account> files;
  std::vector<std::string> notes;  // Each names its file.
};

// A folder stands for the logs and XML below it. Throws UsageError for a file that is named and
// cannot be read or says nothing. In a folder, such a file gets a note.
Inputs ReadInputs(std::span<const std::string> paths, std::optional<Seconds> silence_limit);

// For the order of their tests alone. These may be run folders too.
std::vector<Account> ReadWitnesses(std::span<const std::string> paths);

}  // namespace torchdog::importer
