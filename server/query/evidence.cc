#include "server/query/evidence.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "common/version.h"

namespace torchdog {
namespace {

using Factors = std::set<std::string>;

std::string WithoutRocm(const std::string& version) {
  return RocmOfTorch(version).empty() ? version : version.substr(0, version.find('+'));
}

// A factor that one of them lacks counts as having a value of its own.
Factors Novelties(const Labels& good, const std::set<const Setting*>& bad) {
  Factors novel;
  for (const auto& [key, value] : good) novel.insert(key);
  for (const auto& [key, value] : (*bad.begin())->factors) novel.insert(key);
  std::erase_if(novel, [&](const std::string& key) {
    const auto own = good.find(key);
    return std::ranges::any_of(bad, [&](const Setting* setting) {
      const auto theirs = setting->factors.find(key);
      if (own == good.end() || theirs == setting->factors.end()) {
        return own == good.end() && theirs == setting->factors.end();
      }
      return own->second == theirs->second;
    });
  });
  return novel;
}

}  // namespace

Setting::Setting(Labels labels, const std::string& runner, const Labels& packages) {
  if (labels.contains("torch")) labels["torch"] = WithoutRocm(labels["torch"]);
  factors = labels;
  if (!runner.empty()) factors["runner"] = runner;
  if (const auto found = labels.extract("rocm")) rocm = found.mapped();
  rocm_order = VersionOrder(rocm);
  line = std::move(labels);
  // ROCm's own wheels say nothing that its label does not.
  for (const auto& [name, version] : packages) {
    if (version != rocm) factors.try_emplace(name, WithoutRocm(version));
  }
}

Onset FindOnset(std::span<const Observation> observations) {
  const Setting* first_bad = nullptr;
  std::map<std::uint32_t, std::set<Labels>> affected;
  for (const auto& [test, setting, bad] : observations) {
    if (!bad || setting->rocm.empty()) continue;
    affected[test].insert(setting->line);
    if (first_bad == nullptr || setting->rocm_order < first_bad->rocm_order) first_bad = setting;
  }
  if (first_bad == nullptr) return {};
  const Setting* last_good = nullptr;
  for (const auto& [test, setting, bad] : observations) {
    if (!bad && !setting->rocm.empty() && setting->rocm_order < first_bad->rocm_order &&
        (last_good == nullptr || setting->rocm_order > last_good->rocm_order) &&
        affected[test].contains(setting->line)) {
      last_good = setting;
    }
  }
  return {last_good != nullptr ? std::optional(last_good->rocm) : std::nullopt, first_bad->rocm};
}

std::vector<std::string> FindSeparators(std::span<const Observation> observations) {
  struct Sides {
    auto operator<=>(const Sides&) const = default;
    std::set<const Setting*> bad;
    std::set<const Setting*> good;
  };
  std::map<std::uint32_t, Sides> by_test;
  for (const auto& [test, setting, bad] : observations) {
    (bad ? by_test[test].bad : by_test[test].good).insert(setting);
  }
  // The tests of one problem mostly fail together.
  const auto all_sides = std::views::values(by_test);
  std::set<Factors> differences;
  for (const Sides& sides : std::set<Sides>(all_sides.begin(), all_sides.end())) {
    if (sides.bad.empty()) continue;
    for (const Setting* good : sides.good) differences.insert(Novelties(good->factors, sides.bad));
  }

  Factors separators;
  for (const Factors& difference : differences) {
    const bool is_nearest = std::ranges::none_of(differences, [&](const Factors& other) {
      return other.size() < difference.size() && std::ranges::includes(difference, other);
    });
    if (is_nearest) separators.insert(difference.begin(), difference.end());
  }
  return {separators.begin(), separators.end()};
}

}  // namespace torchdog
