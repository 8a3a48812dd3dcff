#pragma once

#include <string>
#include <string_view>

namespace torchdog {

// For a symbol that could be anything. It errs towards no.
bool IsQuickToDemangle(std::string_view symbol);
// A symbol as people would name the function: no return type, parameters or symbol version.
// Nothing bounds the demangler, whose time can double with each ten bytes of a made-up symbol.
std::string FunctionName(const std::string& symbol);
// The same, for a name that is already demangled.
std::string_view WithoutTypes(std::string_view name);

}  // namespace torchdog
