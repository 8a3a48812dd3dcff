// What became of the models in other runs, as a server or this machine remembers it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "agent/accuracy/run.h"
#include "agent/uplink/client.h"
#include "proto/api.pb.h"

namespace torchdog::accuracy {

using ResultsByTest = std::map<std::string, std::vector<pb::Result>>;

// Of the models that differ. Throws as the client does.
ResultsByTest FetchHistory(Client& client, const Check& check);

// This machine's is only a cache: what cannot be read is left out.
ResultsByTest LoadHistory(const Check& check);
// Throws MachineError.
void SaveHistory(const Check& check);

}  // namespace torchdog::accuracy
