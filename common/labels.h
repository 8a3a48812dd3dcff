// Labels, and the other names that agents and people give to a server.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace torchdog {

using Labels = std::map<std::string, std::string>;

inline constexpr std::size_t kLongestName = 256;
inline constexpr std::size_t kLongestLink = 2048;
inline constexpr std::size_t kMostLabels = 64;
inline constexpr std::size_t kMostCells = 1024;

template <typename Map>
Labels ToLabels(const Map& map) {
  return {map.begin(), map.end()};
}

// "arch=gfx1151 os=linux"
std::string FormatLabels(const Labels& labels);

// Of the form that a set-up step may be given.
bool IsVersion(const std::string& text);

// An http or https address that is safe to put in a page or in Markdown as it is.
bool IsLink(std::string_view text);

// These throw UsageError. `what` is such as "the run's key".
void CheckName(std::string_view what, std::string_view name);
void CheckLink(std::string_view link);
void CheckLabels(const Labels& labels);
// What one cell of a matrix asks for. Its values reach set-up steps, so their form is strict.
void CheckWanted(const Labels& wanted);

// Whether a label's value is what a matrix asks for. An architecture may be asked for by its
// family, and a version by its leading parts: "2.10" takes "2.10.0+rocm7.14.0", but "2.1" does not.
bool Meets(const std::string& key, const std::string& wanted, const std::string& actual);

}  // namespace torchdog
