#pragma once

#include "agent/report/record.h"

namespace torchdog {

// JUnit XML with pytest's names for tests. It holds a failure or an error exactly when the run is
// not green, so that a tool that reads only this file is never misled. Throws MachineError.
void WriteJUnit(const Record& record, const Path& path);

}  // namespace torchdog
