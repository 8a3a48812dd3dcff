// Writing to standard output and error, whose reader may be slow, stuck or gone.
#pragma once

#include <cstdio>
#include <string_view>

#include "common/duration.h"

namespace torchdog {

// Unbuffered. It waits for a slow reader, but gives up on one for good when the program is asked
// to stop. Returns false if the reader has gone.
bool PrintNow(std::string_view text, std::FILE* stream = stdout);

// Also gives up after this long from now.
void LimitWaitForReaders(Seconds limit);

}  // namespace torchdog
