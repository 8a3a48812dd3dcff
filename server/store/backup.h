#pragma once

#include <filesystem>
#include <string>

namespace torchdog {

// Writes the database as it is at one moment into a file that is empty or missing. A server may be
// writing to it meanwhile, and is not held up. Throws StoreError.
void CopyStore(const std::filesystem::path& database, const std::string& copy);

}  // namespace torchdog
