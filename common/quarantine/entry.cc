#include "common/quarantine/entry.h"

#include <fmt/chrono.h>
#include <re2/re2.h>

#include <algorithm>
#include <chrono>

#include "common/error.h"
#include "common/labels.h"
#include "common/quarantine/scope.h"
#include "common/test_id.h"
#include "common/text.h"

namespace torchdog::quarantine {
namespace {

constexpr std::size_t kLongestPattern = 4096;
constexpr std::int64_t kYear10000 = 253'402'300'800;

void TidyPattern(std::string& text, std::string_view what) {
  text = std::string(Trim(WithPlainSpaces(text)));
  if (text.empty()) throw UsageError(fmt::format("{} is empty", what));
  if (text.size() > kLongestPattern || OneLine(text) != text) {
    throw UsageError(fmt::format("{} must be one line of up to {} bytes", what, kLongestPattern));
  }
}

void TidySubjects(Entry& entry) {
  for (std::string& test : *entry.mutable_tests()) TidyPattern(test, "a test's pattern");
  for (std::string& keyword : *entry.mutable_keywords()) TidyPattern(keyword, "a keyword");
  if (entry.signature().empty()) {
    entry.clear_signature();
    if (!NamesTests(entry)) throw UsageError("an entry needs tests, keywords or a signature");
    return;
  }
  TidyPattern(*entry.mutable_signature(), "the signature");
  if (!RE2::PartialMatch(entry.signature(), R"(^v\d+ \w)")) {
    throw UsageError("give the whole signature, as reports show it: 'v1 hang: hipStreamWait'");
  }
  if (RE2::PartialMatch(entry.signature(), R"(^v\d+ infra\b)")) {
    throw UsageError("that signature is of a machine's fault, which cannot be quarantined");
  }
  if (Skips(entry)) {
    throw UsageError(
        "an entry with a signature cannot skip: a signature is known only once a test has run");
  }
}

void TidyNotes(Entry& entry) {
  entry.set_reason(std::string(Trim(WithPlainSpaces(OneLine(entry.reason())))));
  if (entry.reason().empty()) throw UsageError("an entry needs a reason");
  if (Ellipsize(entry.reason(), kLongestReason) != entry.reason()) {
    throw UsageError(fmt::format("a reason may have up to {} characters", kLongestReason));
  }
  if (entry.link().empty()) {
    entry.clear_link();
  } else if (!IsLink(entry.link())) {
    throw UsageError("the link must be an http or https address, without spaces or brackets");
  }
}

}  // namespace

void Normalize(Entry& entry) {
  if (!Skips(entry)) entry.set_action(Entry::ACTION_MUTE);
  TidySubjects(entry);
  TidyNotes(entry);
  for (auto& [label, condition] : *entry.mutable_where()) {
    condition = TidyCondition(label, condition);
  }
  if (entry.has_expires_at() && (entry.expires_at() <= 0 || entry.expires_at() > kYear10000)) {
    throw UsageError("expires_at must be in seconds since 1970");
  }
  if (ReleaseAfter(entry) == 0) throw UsageError("release_after must be at least 1");
  if (std::max(ReleaseAfter(entry), ProbeEvery(entry)) > kLargestCount) {
    throw UsageError(fmt::format("release_after and probe_every may be up to {}", kLargestCount));
  }
  if (entry.id().empty()) entry.set_id(fmt::format("{:010x}", Fingerprint(entry) >> 24));
  static const RE2 kId(R"(\w[\w.-]{0,63})");
  if (!RE2::FullMatch(entry.id(), kId)) {
    throw UsageError("an id may hold up to 64 letters, digits, '_', '.' and '-'");
  }
}

std::vector<std::string> Cautions(const Entry& entry, std::int64_t now) {
  std::vector<std::string> cautions;
  if (!NamesTests(entry)) {
    cautions.push_back(entry.id() +
                       ": it names no tests, so it will also mute any unrelated bug that has this "
                       "signature");
  }
  if (HasExpired(entry, now)) cautions.push_back(entry.id() + ": it has already expired");
  return cautions;
}

std::uint64_t Fingerprint(const Entry& entry) {
  return StableHash(fmt::format("{}\t{}\t{}\t{}", fmt::join(entry.tests(), "\n"),
                                fmt::join(entry.keywords(), "\n"), entry.signature(),
                                FormatLabels(ToLabels(entry.where()))));
}

std::vector<std::string> Subjects(const Entry& entry) {
  if (!NamesTests(entry)) return {entry.signature()};
  std::vector<std::string> subjects(entry.tests().begin(), entry.tests().end());
  subjects.insert(subjects.end(), entry.keywords().begin(), entry.keywords().end());
  return subjects;
}

std::string DescribeSubjects(const Entry& entry) {
  const std::vector<std::string> subjects = Subjects(entry);
  const char* mark = entry.tests().empty() && NamesTests(entry) ? "-k " : "";
  return mark + subjects.front() +
         (subjects.size() > 1 ? fmt::format(" and {} more", subjects.size() - 1) : "");
}

bool IsProbed(const Entry& entry, std::string_view test, std::uint64_t turn) {
  const std::uint32_t every = ProbeEvery(entry);
  return every != 0 && StableHash(TestIdentity(test)) % every == turn % every;
}

std::optional<std::int64_t> ToExpiry(const std::string& text, std::optional<std::int64_t> now) {
  if (Uppercase(text) == "NEVER") return std::nullopt;
  std::int64_t count = 0;
  if (std::string unit; now && RE2::FullMatch(text, R"((\d{1,4})([dw]))", &count, &unit)) {
    return (*now / kDay + count * (unit == "w" ? 7 : 1) + 1) * kDay;
  }
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  RE2::FullMatch(text, R"((\d{4})[-/](\d\d?)[-/](\d\d?))", &year, &month, &day);
  const auto date = std::chrono::year(year) / std::chrono::month(month) / std::chrono::day(day);
  if (!date.ok() || year < 1970) {
    throw UsageError(fmt::format("expected a date such as 2027-01-31, {}or never",
                                 now ? "a time such as 30d or 6w, " : ""));
  }
  return (std::chrono::sys_days(date).time_since_epoch().count() + 1) * kDay;
}

std::string FormatExpiry(const Entry& entry) {
  if (!entry.has_expires_at()) return "never";
  return fmt::format("{:%F}", fmt::gmtime(entry.expires_at() - 1));
}

}  // namespace torchdog::quarantine
