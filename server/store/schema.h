// The database's format, which is the number of files of migrations/ that it has been through.
#pragma once

#include <filesystem>

#include "server/store/database.h"

namespace torchdog {

std::filesystem::path DatabaseIn(const std::filesystem::path& data);

int LatestFormat();

// Opens the database for writing. It is made if it is missing, and brought to the latest format.
// Throws UsageError, with the file untouched, if it is newer than that or is not torchdog's.
Database OpenStore(const std::filesystem::path& path);

}  // namespace torchdog
