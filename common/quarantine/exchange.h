// Entries to and from other projects' lists. Both functions throw UsageError.
#pragma once

#include <span>

#include "common/quarantine/entry.h"

namespace torchdog::quarantine {

// The file's entries that are not among `known`. Its text shows what format it has.
pb::QuarantineChange Import(const pb::ImportQuarantineRequest& file, std::span<const Entry> known);

// Where a format cannot say an entry's scope, the scope is widened, with a warning.
pb::QuarantineExport Export(const pb::ExportQuarantineRequest& request, std::vector<Entry> entries,
                            std::int64_t now);

}  // namespace torchdog::quarantine
