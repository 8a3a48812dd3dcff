// Decodes a code object's co_linetable.
#pragma once

#include <cstdint>
#include <string_view>

namespace torchdog {

// How many lines below the function's first the instruction is. `instruction` counts two-byte
// code units. A damaged table gives a wrong line, and nothing worse.
std::int64_t LineOffset(int python_minor, std::string_view table, std::int64_t instruction);

}  // namespace torchdog
