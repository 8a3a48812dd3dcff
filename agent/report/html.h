#pragma once

#include "agent/report/record.h"

namespace torchdog {

// One page that needs no other file. Throws MachineError.
void WriteHtml(const Record& record, const Path& path);

}  // namespace torchdog
