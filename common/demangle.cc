#include "common/demangle.h"

#include <cxxabi.h>
#include <re2/re2.h>

#include <cctype>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace torchdog {
namespace {

// The parameters are the last bracketed list; only qualifiers and clone marks can follow it.
std::string_view WithoutParameters(std::string_view name) {
  int depth = 0;
  for (std::size_t i = name.rfind(')') + 1; i-- > 0;) {
    if (name[i] == ')') ++depth;
    if (name[i] == '(' && --depth == 0) return name.substr(0, i);
  }
  return name;
}

bool IsOperatorAt(std::string_view name, std::size_t at) {
  constexpr std::string_view kWord = "operator";
  const auto in_word = [&](std::size_t i) {
    return i < name.size() &&
           (std::isalnum(static_cast<unsigned char>(name[i])) != 0 || name[i] == '_');
  };
  return name.substr(at).starts_with(kWord) && !in_word(at - 1) && !in_word(at + kWord.size());
}

// Only a template has a return type in its symbol. It ends at a space outside all brackets.
std::string_view WithoutReturnType(std::string_view name) {
  int depth = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i < name.size(); ++i) {
    if (depth == 0 && IsOperatorAt(name, i)) break;
    if (name[i] == '<' || name[i] == '(') ++depth;
    if (name[i] == '>' || name[i] == ')') --depth;
    if (name[i] == ' ' && depth == 0 && !name.substr(i).starts_with(" const::")) start = i + 1;
  }
  return name.substr(start);
}

}  // namespace

// What only looks like a reference, inside a name, is counted too: to tell would take a parser.
bool IsQuickToDemangle(std::string_view symbol) {
  constexpr double kMostSteps = 1e7;
  static const RE2 kRepeats(R"(([ST][0-9A-Z]*_|[CD]\d)|[Ds]p)");
  const auto size = static_cast<double>(symbol.size());
  double steps = size;
  re2::StringPiece rest(symbol.data(), symbol.size());
  // A reference to another part can double the whole, and so can a constructor, which has its
  // class's name. A pack repeats it for each element.
  for (std::string reference; RE2::FindAndConsume(&rest, kRepeats, &reference);) {
    steps *= reference.empty() ? size : 2;
  }
  return steps <= kMostSteps;
}

std::string FunctionName(const std::string& symbol) {
  std::string plain = symbol.substr(0, symbol.find('@'));
  if (!plain.starts_with("_Z")) return plain;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr), &std::free);
  return demangled ? std::string(WithoutTypes(demangled.get())) : plain;
}

std::string_view WithoutTypes(std::string_view name) {
  return WithoutReturnType(WithoutParameters(name));
}

}  // namespace torchdog
