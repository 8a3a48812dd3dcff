#include "common/kernel_name.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <vector>

#include "common/demangle.h"
#include "common/text.h"

namespace torchdog {
namespace {

// The demangler refuses very long symbols, and types that are newer than it, such as bfloat16.
// The name itself comes before those. A lambda has the name of the function that it is in.
std::string LeadingNames(const std::string& symbol) {
  static const RE2 kStart("_Z+(N[rVK]*)?");
  static const RE2 kLength(R"(L?(\d{1,4}))");
  re2::StringPiece rest = symbol;
  std::string nested;
  if (!RE2::Consume(&rest, kStart, &nested)) return symbol;
  std::vector<std::string> names;
  for (std::size_t size = 0; RE2::Consume(&rest, kLength, &size) && size <= rest.size();) {
    std::string name = ValidUtf8({rest.data(), size});  // A wrong length can split a character.
    if (!name.starts_with("_GLOBAL__N")) names.push_back(std::move(name));
    rest.remove_prefix(size);
    if (nested.empty()) break;
  }
  return names.empty() ? symbol : fmt::to_string(fmt::join(names, "::"));
}

// What the last match of `pattern` captured.
std::string LastMatch(std::string_view text, const RE2& pattern) {
  re2::StringPiece rest(text.data(), text.size());
  std::string last;
  for (std::string match; RE2::FindAndConsume(&rest, pattern, &match);) last = match;
  return last;
}

}  // namespace

std::string GpuFunctionName(std::string_view symbol) {
  static const RE2 kDecoration(R"(<<<.*>>>| \[(clone|with) .*\]$|\.kd$|\(anonymous namespace\)::)");
  std::string name(Trim(symbol));
  RE2::GlobalReplace(&name, kDecoration, "");
  if (!name.starts_with("_Z")) {
    // Without parameters, the last brackets could be those of a template argument.
    if (!name.ends_with(')') && !name.ends_with(") const")) name += "()";
    return std::string(WithoutTypes(name));
  }
  name = LeadingNames(IsQuickToDemangle(name) ? FunctionName(name) : name);
  RE2::GlobalReplace(&name, kDecoration, "");
  return name;
}

std::string KernelName(std::string_view symbol) {
  std::string name;
  int depth = 0;
  for (const char c : GpuFunctionName(symbol)) {
    // What follows is a lambda, which is named for the function that it is in.
    if (c == '(' && depth == 0) break;
    if (c == '<') ++depth;
    if (depth == 0) name += c;
    if (c == '>' && depth > 0) --depth;
  }
  return name == "??" || name == "operator" ? "" : name;
}

std::string FaultingKernel(std::string_view output) {
  // Not "For Init/Fini: Kernel Name:", which HIP logs for every kernel that it loads.
  static const RE2 kNamed(R"((?m)^(?:\[\w+\]:)?[ \t]*Kernel Name: (.+))");
  static const RE2 kAssert(
      R"(:\d+: (.+?): (?:block: \[[\d,]+\], thread: \[[\d,]+\] Assertion|Device-side assertion) )");
  const std::string text = Printable(output);
  const std::string named = LastMatch(text, kNamed);
  if (!named.empty()) return KernelName(named);
  // Clang lists a template's arguments after its parameters, and they can hold brackets.
  static const RE2 kArguments(R"( \[\w+ = .*\]$)");
  std::string function = LastMatch(text, kAssert);
  RE2::Replace(&function, kArguments, "");
  return KernelName(function);
}

std::string LastLaunchedKernel(std::string_view log) {
  static const RE2 kLaunch(R"((?:ShaderName|![ \t]+kernel) : (.+))");
  return KernelName(LastMatch(Printable(log), kLaunch));
}

std::string FaultingKernel(const pb::GpuState& state) {
  for (const pb::GpuState::Waves& waves : state.waves()) {
    if (!waves.exception().empty()) return KernelName(waves.kernel());
  }
  return "";
}

std::string RunningKernel(const pb::GpuState& state) {
  if (std::string faulting = FaultingKernel(state); !faulting.empty()) return faulting;
  std::map<std::string, std::uint64_t> counts;
  for (const pb::GpuState::Waves& waves : state.waves()) {
    counts[KernelName(waves.kernel())] += waves.count();
  }
  counts.erase("");
  if (!counts.empty()) {
    return std::ranges::max_element(counts, {}, [](const auto& it) { return it.second; })->first;
  }
  return state.dispatches().empty() ? "" : KernelName(state.dispatches(0).kernel());
}

}  // namespace torchdog
