#pragma once

#include "common/command_line.h"

namespace torchdog {

Program Torchdog();

}  // namespace torchdog
