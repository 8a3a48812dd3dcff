#include "common/quarantine/pytorch.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "common/error.h"
#include "common/quarantine/scope.h"
#include "common/quarantine/test_pattern.h"
#include "common/test_id.h"
#include "common/text.h"

namespace torchdog::quarantine {
namespace {

struct Platform {
  const char* name;
  const char* label;
  const char* value;
  bool detected = true;  // torchdog knows it just as PyTorch does.
};

// The narrowest first, and the spelling to export before its synonyms.
constexpr Platform kPlatforms[] = {{"asan", "asan", "*", false},
                                   {"xpu", "xpu", "*", false},
                                   {"slow", "config", "slow*", false},
                                   {"inductor", "config", "inductor*", false},
                                   {"dynamo", "config", "dynamo*", false},
                                   {"dynamo_wrapped", "config", "dynamo*", false},
                                   {"windows", "os", "windows"},
                                   {"win", "os", "windows"},
                                   {"macos", "os", "macos"},
                                   {"mac", "os", "macos"},
                                   {"rocm", "rocm", "*"},
                                   {"linux", "os", "linux"}};

bool IsDisabledTest(const Json& value) {
  const auto is_text = [](const Json& item) { return item.is_string(); };
  return value.is_array() && (value.size() == 2 || value.size() == 3) &&
         value[value.size() - 2].is_string() && value.back().is_array() &&
         std::ranges::all_of(value.back(), is_text);
}

std::string IssueNumber(const std::string& link) {
  std::string number;
  RE2::PartialMatch(link, R"(/issues/(\d+))", &number);
  return number;
}

class DisabledReader {
 public:
  void Add(const std::string& key, const Json& value) {
    if (!IsDisabledTest(value)) {
      throw UsageError(fmt::format("'{}' should have an issue's link and a list of platforms",
                                   Ellipsize(OneLine(key), 80)));
    }
    const auto name = UnittestName::Parse(std::string(Trim(key)));
    if (!name) return Warn(key, "it is left out, since it is not 'test_x (__main__.TestFoo)'");
    Entry entry;
    entry.add_tests(name->Format());
    entry.set_action(Entry::ACTION_SKIP);
    const auto link = value[value.size() - 2].get<std::string>();
    const std::string number = IssueNumber(link);
    entry.set_reason("Disabled in PyTorch" + (number.empty() ? "" : " by issue " + number));
    if (IsLink(link)) entry.set_link(link);

    if (value.back().empty()) *change_.add_entries() = entry;
    // An entry's conditions must all hold, so each label needs an entry of its own.
    for (const auto& [label, values] : Conditions(key, value.back())) {
      Entry& scoped = *change_.add_entries() = entry;
      (*scoped.mutable_where())[label] = fmt::to_string(fmt::join(values, ", "));
    }
  }

  pb::QuarantineChange Finish() {
    for (const auto& [platform, count] : guessed_) {
      change_.add_warnings(fmt::format(
          "torchdog cannot detect the platform '{}', so it is taken for the label {}={} ({})",
          platform->name, platform->label, platform->value, Plural(count, "test")));
    }
    return std::move(change_);
  }

 private:
  void Warn(const std::string& key, std::string_view text) {
    change_.add_warnings(OneLine(fmt::format("{}: {}", key, text)));
  }

  std::map<std::string, std::set<std::string>> Conditions(const std::string& key,
                                                          const Json& platforms) {
    std::map<std::string, std::set<std::string>> conditions;
    for (const std::string name : platforms) {
      const Platform* platform = std::ranges::find_if(
          kPlatforms, [&](const Platform& p) { return Uppercase(p.name) == Uppercase(name); });
      if (platform == std::end(kPlatforms)) {
        Warn(key, fmt::format("the platform '{}' is unknown, and is left out", name));
        continue;
      }
      conditions[platform->label].insert(platform->value);
      if (!platform->detected) ++guessed_[platform];
    }
    return conditions;
  }

  std::map<const Platform*, std::size_t> guessed_;
  pb::QuarantineChange change_;
};

// Those that stand for one label's condition, or none if any part of it has no platform.
std::set<std::string> PlatformsOf(const Entry& entry, const std::string& label) {
  std::set<std::string> names;
  if (!entry.where().contains(label)) return names;
  for (const std::string& value : PlainValues(entry.where().at(label))) {
    const Platform* platform = std::ranges::find_if(kPlatforms, [&](const Platform& p) {
      return p.label == label && MatchesPattern(Uppercase(p.value), Uppercase(value));
    });
    if (platform == std::end(kPlatforms)) return {};
    names.insert(platform->name);
  }
  return names;
}

bool IsOnlyOnRocm(const Entry& entry) {
  const Labels where = ToLabels(entry.where());
  if (where.contains("rocm") && !Holds("rocm", where.at("rocm"), "")) return true;
  const auto archs = PlainValues(where.contains("arch") ? where.at("arch") : "");
  return !archs.empty() &&
         std::ranges::all_of(archs, [](const auto& arch) { return arch.starts_with("gfx"); });
}

// The narrowest that take in all of the entry's scope.
std::set<std::string> WidenToPlatforms(const Entry& entry, pb::QuarantineExport& result) {
  std::set<std::string> names;
  bool exact = entry.where().empty();
  for (const Platform& platform : kPlatforms) {
    if (platform.name == std::string_view("rocm") && IsOnlyOnRocm(entry)) {
      names = {platform.name};
      exact = DescribeScope(entry) == "rocm=*";
      break;
    }
    if (auto own = PlatformsOf(entry, platform.label); own.contains(platform.name)) {
      names = std::move(own);
      exact = entry.where().size() == 1;
      break;
    }
  }
  if (!exact) {
    result.add_warnings(
        fmt::format("{}: PyTorch's platforms cannot say {}, so it is widened to {}", entry.id(),
                    DescribeScope(entry),
                    names.empty() ? "every platform" : fmt::to_string(fmt::join(names, " and "))));
  }
  return names;
}

std::optional<UnittestName> UnittestNameOf(const std::string& pattern) {
  if (auto name = UnittestName::Parse(pattern)) return name;
  UnittestName name;
  const bool fits =
      RE2::FullMatch(pattern, R"((?:.*::)?(\w+)\*?::(\w+))", &name.test_class, &name.test);
  return fits ? std::optional(name) : std::nullopt;
}

}  // namespace

pb::QuarantineChange FromDisabledTests(const Json& tests) {
  DisabledReader reader;
  for (const auto& [key, value] : tests.items()) reader.Add(key, value);
  return reader.Finish();
}

pb::QuarantineExport ToDisabledTests(std::span<const Entry> entries, bool with_numbers) {
  struct Disabled {
    std::string link;
    std::set<std::string> platforms;
    bool everywhere = false;
  };
  pb::QuarantineExport result;
  std::map<std::string, Disabled> tests;
  for (const Entry& entry : entries) {
    std::optional<std::set<std::string>> platforms;
    for (int i = 0; const std::string& subject : Subjects(entry)) {
      const auto name = i++ < entry.tests_size() ? UnittestNameOf(subject) : std::nullopt;
      if (!name) {
        result.add_warnings(fmt::format(
            "{}: '{}' is left out: PyTorch needs a class and a whole name", entry.id(), subject));
        continue;
      }
      if (!platforms) platforms = WidenToPlatforms(entry, result);
      Disabled& test = tests[name->Format()];
      if (test.link.empty()) test.link = entry.link();
      test.platforms.insert(platforms->begin(), platforms->end());
      test.everywhere = test.everywhere || platforms->empty();
    }
  }
  Json json = Json::object();
  for (const auto& [key, test] : tests) {
    Json value = Json::array({test.link, test.everywhere ? Json::array() : Json(test.platforms)});
    if (with_numbers) value.insert(value.begin(), IssueNumber(test.link));
    json[key] = std::move(value);
  }
  result.set_text(Dump(json, 2) + "\n");
  return result;
}

}  // namespace torchdog::quarantine
