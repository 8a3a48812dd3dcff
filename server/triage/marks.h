// What people have said of problems and variants.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/labels.h"
#include "proto/triage_api.pb.h"
#include "server/store/database.h"

namespace torchdog {

pb::Marks ReadMarks(Database& db, std::int64_t problem);
// Whether a problem that was resolved has been seen since, where it should not have been.
bool HasReturned(Database& db, std::int64_t problem);

// The reason, if the variant is marked as unstable.
std::optional<std::string> WhyUnstable(Database& db, const Labels& variant);

}  // namespace torchdog
