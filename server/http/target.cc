#include "server/http/target.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/error.h"
#include "common/text.h"
#include "server/http/message.h"

namespace torchdog::http {
namespace {

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += text[i];
      continue;
    }
    const std::string_view digits = text.substr(i + 1, 2);
    const auto byte = ParseUnsigned(digits, 16);
    if (digits.size() != 2 || !byte) {
      throw UsageError(fmt::format("{} has a stray '%'; write it as %25", Quoted(text)));
    }
    decoded += static_cast<char>(*byte);
    i += 2;
  }
  return decoded;
}

std::string QueryDecoded(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return PercentDecoded(spaced);
}

// The parts before and after the first separator.
std::pair<std::string_view, std::string_view> Cut(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  return {text.substr(0, at), at == std::string_view::npos ? "" : text.substr(at + 1)};
}

}  // namespace

Target ParseTarget(std::string_view text) {
  if (!text.starts_with('/')) throw UsageError(fmt::format("{} is not a path", Quoted(text)));
  const auto [path, query] = Cut(text, '?');
  Target target;
  for (const std::string_view part : Split(path, '/'))
    target.segments.push_back(PercentDecoded(part));
  for (const std::string_view pair : Split(query, '&')) {
    const auto [name, value] = Cut(pair, '=');
    if (!pair.empty()) target.query.emplace_back(QueryDecoded(name), QueryDecoded(value));
  }
  return target;
}

std::optional<Parameters> MatchPath(std::string_view pattern, const Target& target) {
  const std::vector<std::string_view> parts = Split(pattern, '/');
  if (parts.size() != target.segments.size()) return std::nullopt;
  Parameters fields;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string& segment = target.segments[i];
    if (parts[i].starts_with('{') && !segment.empty()) {
      fields.emplace_back(parts[i].substr(1, parts[i].size() - 2), segment);
    } else if (parts[i] != segment) {
      return std::nullopt;
    }
  }
  return fields;
}

}  // namespace torchdog::http
