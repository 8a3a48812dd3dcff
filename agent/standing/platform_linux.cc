#include "agent/standing/platform.h"

namespace torchdog {

std::string OwnProgram() { return "/proc/self/exe"; }

}  // namespace torchdog
