// The path and the query of a request.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace torchdog::http {

using Parameters = std::vector<std::pair<std::string, std::string>>;

struct Target {
  std::vector<std::string> segments;  // Decoded after splitting, so "%2F" is part of one.
  Parameters query;
};

// Throws UsageError.
Target ParseTarget(std::string_view text);

// The values of the {fields} of a pattern such as "/api/v1/runs/{key}", if the path fits it.
std::optional<Parameters> MatchPath(std::string_view pattern, const Target& target);

}  // namespace torchdog::http
