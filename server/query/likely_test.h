// Finding a test in other runs.
#pragma once

#include <set>
#include <string>

#include "proto/journal.pb.h"
#include "server/store/names.h"

namespace torchdog {

// The stored names of one test: a log leaves out the folder that pytest's own id has.
std::set<NameId> SpellingsOf(Database& db, const std::string& test);

// For a log that fell silent: the test that other runs have next. Otherwise nothing.
std::string LikelyTest(Database& db, RowId id, const pb::Incident& incident);

}  // namespace torchdog
