// PyTorch's disabled tests, as they are published and as its tests read them:
//
//   {"test_x (__main__.TestFoo)": ["123", "https://.../issues/123", ["rocm"]]}
//   {"test_x (__main__.TestFoo)": ["https://.../issues/123", ["rocm"]]}
//
// A test is disabled on any one of its platforms, and everywhere if there are none.
#pragma once

#include <span>

#include "common/json.h"
#include "common/quarantine/entry.h"

namespace torchdog::quarantine {

// Throws UsageError.
pb::QuarantineChange FromDisabledTests(const Json& tests);

pb::QuarantineExport ToDisabledTests(std::span<const Entry> entries, bool with_numbers);

}  // namespace torchdog::quarantine
