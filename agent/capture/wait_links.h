// Who could end each wait. For Linux source files only.
#pragma once

#include "proto/snapshot.pb.h"

namespace torchdog {

// Fills in `pids` and `internal` for waits on children, pipes, local sockets and file locks.
void LinkWaits(pb::Snapshot& snapshot);

}  // namespace torchdog
