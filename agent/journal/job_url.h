#pragma once

#include <string>

#include "common/settings.h"

namespace torchdog {

// The page of the CI job that this process is part of, or nothing.
std::string JobUrl(const Settings& settings);

}  // namespace torchdog
