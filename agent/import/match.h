// RE2 on string views, and the searches that spare most lines a regular expression.
#pragma once

#include <re2/re2.h>

#include <string_view>

namespace torchdog::importer {

inline bool Has(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Anchored only where the pattern says so.
template <typename... Groups>
bool Match(std::string_view text, const RE2& pattern, Groups*... groups) {
  return RE2::PartialMatch(re2::StringPiece(text.data(), text.size()), pattern, groups...);
}

}  // namespace torchdog::importer
