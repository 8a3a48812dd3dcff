// What the server's commands share.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/command_line.h"
#include "server/cli/config.h"

namespace torchdog::server {

Command ServeCommand();
Command TokenCommand();
Command BackupCommand();

std::vector<Flag> AllFlags();
// Only those that say where the data is.
std::vector<Flag> DataFlags();

// Flags beat variables, which beat the file. Throws UsageError.
Config LoadConfig(const Arguments& arguments);

// Throws UsageError if there is none, as there is not when --data was forgotten.
std::filesystem::path ExistingDatabase(const Config& config);

}  // namespace torchdog::server
