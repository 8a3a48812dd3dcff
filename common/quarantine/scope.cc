#include "common/quarantine/scope.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "common/error.h"
#include "common/gpu_family.h"
#include "common/test_id.h"
#include "common/text.h"
#include "common/version.h"

namespace torchdog::quarantine {
namespace {

constexpr std::size_t kLongestCondition = 2048;

struct Term {
  std::string comparison;  // Empty for a plain value.
  std::string value;
};

// Empty if the condition is not well formed.
std::vector<Term> TermsOf(const std::string& condition) {
  static const RE2 kTerm(R"(\s*(?:==?|([<>!]=|[<>]))?\s*([\w.+*?/:-]+)\s*,?)");
  std::vector<Term> terms;
  re2::StringPiece rest(condition);
  for (Term term; RE2::Consume(&rest, kTerm, &term.comparison, &term.value);) terms.push_back(term);
  if (!rest.empty()) terms.clear();
  return terms;
}

bool HoldsVersions(std::string_view label) {
  return label == "torch" || label == "rocm" || label == "cuda" || label == "python";
}

// A version stands for all that begin with it, so "<=2.12" takes 2.12.1 and ">=2.11"
// takes 2.11.0a0.
std::weak_ordering CompareToBound(const std::string& version, const std::string& bound) {
  return Meets("torch", bound, version) ? std::weak_ordering::equivalent
                                        : CompareVersions(version, bound);
}

bool IsValue(const std::string& label, const std::string& wanted, const std::string& value) {
  if (value.empty()) return false;
  const auto like = [&](std::string_view name) {
    return MatchesPattern(Uppercase(wanted), Uppercase(std::string(name)));
  };
  if (HoldsVersions(label)) {
    if (IsVersion(wanted)) return like(value) || std::is_eq(CompareToBound(value, wanted));
    // A pattern too stands for all that begin with it, so "2.1?" takes 2.12.1.
    return like(value) || MatchesPattern(Uppercase(wanted) + ".*", Uppercase(value));
  }
  if (label != "arch") return like(value);
  // On a machine with two kinds of GPU, a test may get either.
  return std::ranges::any_of(Split(value, '+'), [&](std::string_view part) {
    const std::string arch(part);
    return Meets(label, wanted, arch) || like(arch) || like(GpuFamily(arch));
  });
}

bool MeetsComparison(const std::string& label, const Term& term, const std::string& value) {
  if (term.comparison == "!=") return !IsValue(label, term.value, value);
  if (!IsVersion(value)) return false;
  const std::weak_ordering order = CompareToBound(value, term.value);
  if (std::is_eq(order)) return term.comparison.ends_with('=');
  return std::is_lt(order) == term.comparison.starts_with('<');
}

}  // namespace

std::string TidyCondition(const std::string& label, const std::string& condition) {
  if (label == "runner") throw UsageError("a runner cannot be quarantined: drain it instead");
  static const RE2 kLabel(R"([\w.-]{1,256})");
  if (!RE2::FullMatch(label, kLabel)) {
    throw UsageError("a label's key may hold only letters, digits, '_', '.' and '-'");
  }
  const auto reject = [&] {
    throw UsageError(fmt::format(
        "{} is '{}': expected {}", label, Ellipsize(OneLine(condition), 40),
        HoldsVersions(label) ? "versions or a range, such as 2.12 or '>=2.11, <2.13'"
                             : "values with commas between, each of which may follow '!='"));
  };
  std::vector<std::string> spelt;
  for (auto& [comparison, value] : TermsOf(std::string(Trim(condition)))) {
    while (HoldsVersions(label) && value.ends_with(".*")) value.resize(value.size() - 2);
    const bool orders = comparison.starts_with('<') || comparison.starts_with('>');
    const bool is_glob = !orders && value.find_first_of("*?") != std::string::npos;
    if ((orders || HoldsVersions(label)) && !is_glob && !IsVersion(value)) reject();
    // A slip would make an entry that never applies, and so is never found to be stale.
    if (label == "os" && !is_glob && !RE2::FullMatch(value, "(?i)linux|windows|macos")) {
      throw UsageError(fmt::format(
          "os is '{}': expected linux, windows or macos, or a pattern such as 'ubuntu*'", value));
    }
    spelt.push_back(comparison + value);
  }
  if (spelt.empty()) reject();
  std::string tidy = fmt::to_string(fmt::join(spelt, ", "));
  if (tidy.size() > kLongestCondition) {
    throw UsageError(fmt::format("{} may have up to {} bytes, with a space after each comma", label,
                                 kLongestCondition));
  }
  return tidy;
}

bool Holds(const std::string& label, const std::string& condition, const std::string& value) {
  std::optional<bool> listed;
  for (const Term& term : TermsOf(condition)) {
    if (term.comparison.empty()) {
      listed = listed.value_or(false) || IsValue(label, term.value, value);
    } else if (!MeetsComparison(label, term, value)) {
      return false;
    }
  }
  return listed.value_or(true);
}

bool InScope(const pb::QuarantineEntry& entry, const Labels& labels) {
  return std::ranges::all_of(ToLabels(entry.where()), [&](const auto& pair) {
    const auto label = labels.find(pair.first);
    return Holds(pair.first, pair.second, label == labels.end() ? "" : label->second);
  });
}

std::vector<std::string> PlainValues(const std::string& condition) {
  std::vector<std::string> values;
  for (Term& term : TermsOf(condition)) {
    if (!term.comparison.empty()) return {};
    values.push_back(std::move(term.value));
  }
  return values;
}

std::string DescribeScope(const pb::QuarantineEntry& entry) {
  std::vector<std::string> parts;
  for (auto [label, condition] : ToLabels(entry.where())) {
    std::erase(condition, ' ');
    parts.push_back(
        fmt::format("{}{}{}", label, condition.find_first_of("<>!") == 0 ? "" : "=", condition));
  }
  return fmt::to_string(fmt::join(parts, " "));
}

}  // namespace torchdog::quarantine
