// What the shim sends to the supervisor. Both come from the same build, so the layout can change.
#pragma once

#include <stdint.h>

// Names the abstract socket that the supervisor listens on for reports.
#define TORCHDOG_FAULT_SOCKET_VARIABLE "_TORCHDOG_FAULTS"
// The supervisor's pid. Its descendants may attach to any process that loads the shim.
#define TORCHDOG_TRACER_VARIABLE "_TORCHDOG_TRACER"

enum { kFaultRegisterCount = 17 };

struct FaultReport {
  int32_t tid;
  int32_t signal;
  int32_t code;
  int32_t sender;  // When `code` says that a process sent the signal.
  uint64_t address;
  uint64_t registers[kFaultRegisterCount];  // In DWARF order.
};
