// What a standing agent needs of the operating system, beyond what a run does.
#pragma once

#include <string>

namespace torchdog {

// For a keeper to start. It is this very program, even after an upgrade has replaced its file.
std::string OwnProgram();

}  // namespace torchdog
