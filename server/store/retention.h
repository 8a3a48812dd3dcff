// Deletes what is too old, a cell at a time so that the writer is never held up for long.
#pragma once

#include <functional>

#include "common/duration.h"
#include "server/store/database.h"

namespace torchdog {

struct Retention {
  Seconds passes;     // After this a cell keeps only its counts, failures and incidents.
  Seconds incidents;  // After this nothing is left of it.
};

// Returns whether it found anything to do. Cells that are `in_use` are left for later.
bool Forget(Database& db, const Retention& retention, std::int64_t now,
            const std::function<bool(RowId cell)>& in_use);

}  // namespace torchdog
