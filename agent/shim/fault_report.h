// What the shim sends to the supervisor. Both come from the same build, so the layout can change.
#pragma once

#include <stdint.h>

// Names the abstract socket that the supervisor listens on for reports.
#define TORCHDOG_FAULT_SOCKET_VARIABLE "_TORCHDOG_FAULTS"
// The supervisor's pid. Its descendants may attach to any process that loads the shim.
#define TORCHDOG_TRACER_VARIABLE "_TORCHDOG_TRACER"
// Set by `torchdog exec`: the folder that every Python must have on its path.
#define TORCHDOG_PLUGIN_VARIABLE "_TORCHDOG_PLUGIN"

enum { kFaultRegisterCount = 17 };

struct FaultReport {
  int32_t tid;
  int32_t signal;
  int32_t code;
  int32_t sender;  // When `code` says that a process sent the signal.
  uint64_t address;
  uint64_t registers[kFaultRegisterCount];  // In DWARF order.
};
