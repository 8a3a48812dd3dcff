#include "server/fleet/matching.h"

#include <fmt/core.h>

#include <algorithm>

namespace torchdog {
namespace {

std::string ValueOf(const Labels& labels, const std::string& key) {
  const auto found = labels.find(key);
  return found == labels.end() ? "" : found->second;
}

bool IsInstalled(const std::string& key) {
  return key == "torch" || key == "rocm" || key == "cuda" || key == "python";
}

}  // namespace

std::optional<std::string> EnvironmentFor(const pb::Offer& offer, const Labels& wanted,
                                          const std::optional<Labels>& variant) {
  const std::string suite = ValueOf(wanted, "suite");
  if (std::ranges::count(offer.suites(), suite) == 0) return std::nullopt;
  for (const pb::Offer::Python& environment : offer.environments()) {
    Labels labels = ToLabels(environment.labels());
    labels.insert(offer.labels().begin(), offer.labels().end());
    labels["suite"] = suite;
    labels.erase("runner");
    const auto is_open = [&](const std::string& key) {
      return environment.installs() && IsInstalled(key);
    };
    const bool meets = std::ranges::all_of(wanted, [&](const auto& want) {
      return is_open(want.first) || Meets(want.first, want.second, ValueOf(labels, want.first));
    });
    const bool is_same = !variant || std::ranges::all_of(labels, [&](const auto& label) {
      return is_open(label.first) || ValueOf(*variant, label.first) == label.second;
    });
    if (meets && is_same) return environment.name();
  }
  return std::nullopt;
}

Labels Pinned(Labels wanted, const std::optional<Labels>& variant) {
  for (const char* key : {"torch", "rocm", "python"}) {
    const std::string begun = variant ? ValueOf(*variant, key) : "";
    if (IsVersion(begun)) wanted[key] = begun;
  }
  return wanted;
}

std::string Shortfall(const Labels& labels, const Labels& wanted,
                      const std::optional<Labels>& variant) {
  for (const auto& [key, want] : wanted) {
    const std::string has = ValueOf(labels, key);
    if (Meets(key, want, has)) continue;
    return fmt::format("the matrix asks for {} {}, but this runner has {}", key, want,
                       has.empty() ? "none" : has);
  }
  if (!variant || *variant == labels) return "";
  return fmt::format("the cell was begun with {}, but this runner has {}", FormatLabels(*variant),
                     FormatLabels(labels));
}

}  // namespace torchdog
