// Turns the account of a job into the events that torchdog would have recorded had it watched.
#pragma once

#include <functional>
#include <string>

#include "agent/import/account.h"
#include "common/settings.h"

namespace torchdog::importer {

// `salt` is whatever else makes this another run than the same files would otherwise be. `now` is
// for a job whose files have no times. Each event comes with its time since the start.
void WriteJob(const Account& job, const Settings& settings, std::string_view salt, UnixTime now,
              const std::function<void(pb::Event, Seconds)>& write);

}  // namespace torchdog::importer
