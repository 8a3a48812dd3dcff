#pragma once

#include "agent/report/record.h"

namespace torchdog {

// results.json, as docs/run-folder.md describes it. Throws MachineError.
void WriteResults(const Record& record, const Path& path);

}  // namespace torchdog
