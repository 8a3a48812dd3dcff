#pragma once

#include <string>
#include <vector>

#include "agent/journal/run_folder.h"
#include "agent/uplink/client.h"

namespace torchdog {

// Sends each run of a folder that is no longer being written, under `key` unless that is empty.
// Returns lines that say what became of them. Throws as the client does.
std::vector<std::string> SendFolder(Client& client, const RunFolder& folder,
                                    const std::string& key = "");

}  // namespace torchdog
