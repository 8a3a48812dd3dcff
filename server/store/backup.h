#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace torchdog {

// Writes the database as it is at one moment into a file that is empty or missing. A server may be
// writing to it meanwhile, and is not held up. Throws StoreError, as it does once `gives_up`.
void CopyStore(const std::filesystem::path& database, const std::string& copy,
               std::function<bool()> gives_up);

}  // namespace torchdog
