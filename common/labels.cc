#include "common/labels.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cctype>
#include <vector>

#include "common/error.h"
#include "common/gpu_family.h"
#include "common/text.h"

namespace torchdog {
namespace {

bool IsVersionKey(std::string_view key) {
  return key == "torch" || key == "rocm" || key == "python";
}

// "gfx110X" will do for "gfx110X-all".
bool IsOfArch(const std::string& wanted, const std::string& arch) {
  const std::string family = GpuFamily(arch);
  return std::ranges::any_of(
      std::vector{arch, family, family.substr(0, family.find('-'))},
      [&](const auto& name) { return Uppercase(name) == Uppercase(wanted); });
}

}  // namespace

std::string FormatLabels(const Labels& labels) {
  std::vector<std::string> pairs;
  pairs.reserve(labels.size());
  for (const auto& [key, value] : labels) pairs.push_back(fmt::format("{}={}", key, value));
  return fmt::to_string(fmt::join(pairs, " "));
}

bool IsVersion(const std::string& text) {
  static const RE2 kVersion(R"(\d[\w.+-]{0,99})");
  return RE2::FullMatch(text, kVersion);
}

void CheckName(std::string_view what, std::string_view name) {
  if (name.empty()) throw UsageError(fmt::format("{} is empty", what));
  if (name.size() > kLongestName) {
    throw UsageError(
        fmt::format("{} has {} bytes; the limit is {}", what, name.size(), kLongestName));
  }
  if (OneLine(name) != name) throw UsageError(fmt::format("{} must be one line of text", what));
}

bool IsLink(std::string_view text) {
  static const RE2 kLink(R"(https?://[\w.~:/?#@!$&*+,;=%-]+)");
  return text.size() <= kLongestLink && RE2::FullMatch(std::string(text), kLink);
}

void CheckLink(std::string_view link) {
  if (!IsLink(link)) {
    throw UsageError("expected an http or https address, without spaces, quotes or brackets");
  }
}

void CheckLabels(const Labels& labels) {
  if (labels.size() > kMostLabels) {
    throw UsageError(
        fmt::format("there are {} labels; the limit is {}", labels.size(), kMostLabels));
  }
  for (const auto& [key, value] : labels) {
    CheckName("a label's key", key);
    if (!value.empty()) CheckName(fmt::format("the label '{}'", key), value);
  }
}

void CheckWanted(const Labels& wanted) {
  static const RE2 kWord(R"(\w[\w.-]{0,99})");
  if (!wanted.contains("suite")) throw UsageError("each cell needs a suite");
  for (const auto& [key, value] : wanted) {
    const bool is_version = IsVersionKey(key);
    if (!is_version && key != "suite" && key != "arch" && key != "os") {
      throw UsageError(fmt::format("a cell has suite, arch, os, torch, rocm and python, not '{}'",
                                   Ellipsize(OneLine(key), 40)));
    }
    if (is_version ? IsVersion(value) : RE2::FullMatch(value, kWord)) continue;
    throw UsageError(fmt::format("{} is '{}': expected {}", key, Ellipsize(OneLine(value), 40),
                                 is_version
                                     ? "a version, such as 2.10 or 7.14.0a20260531"
                                     : "a name of up to 100 letters, digits, '_', '.' and '-'"));
  }
}

bool Meets(const std::string& key, const std::string& wanted, const std::string& actual) {
  if (key == "arch") {
    return !actual.empty() && std::ranges::all_of(Split(actual, '+'), [&](std::string_view arch) {
      return IsOfArch(wanted, std::string(arch));
    });
  }
  if (key == "os") return Uppercase(wanted) == Uppercase(actual);
  if (!IsVersionKey(key) || wanted.size() >= actual.size()) return wanted == actual;
  return actual.starts_with(wanted) &&
         std::isdigit(static_cast<unsigned char>(actual[wanted.size()])) == 0;
}

}  // namespace torchdog
