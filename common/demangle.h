#pragma once

#include <string>
#include <string_view>

namespace torchdog {

// A symbol as people would name the function: no return type, parameters or symbol version.
std::string FunctionName(const std::string& symbol);
// The same, for a name that is already demangled.
std::string_view WithoutTypes(std::string_view name);

}  // namespace torchdog
