#pragma once

#include <string>

namespace torchdog {

// A symbol as people would name the function: no return type, parameters or symbol version.
std::string FunctionName(const std::string& symbol);

}  // namespace torchdog
