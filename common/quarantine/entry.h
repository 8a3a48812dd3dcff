// One entry of a quarantine: what makes it valid, and its dates. Times are seconds since 1970.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/quarantine_api.pb.h"

namespace torchdog::quarantine {

using Entry = pb::QuarantineEntry;

inline constexpr std::int64_t kDay = 24L * 60 * 60;
inline constexpr std::size_t kLongestReason = 1000;
inline constexpr std::size_t kLargestCount = 1'000'000;
// How the message of a test that an entry skipped begins.
inline constexpr std::string_view kSkipPrefix = "quarantined: ";

// Tidies the entry, and gives it an id and an action if it has none. Throws UsageError.
void Normalize(Entry& entry);
// What whoever adds the entry may not have meant.
std::vector<std::string> Cautions(const Entry& entry, std::int64_t now);

// Of what the entry covers. Evidence is kept for as long as this stays the same.
std::uint64_t Fingerprint(const Entry& entry);
// Its test patterns and keywords, or else its signature.
std::vector<std::string> Subjects(const Entry& entry);
// "test_conv* and 2 more"
std::string DescribeSubjects(const Entry& entry);

inline bool Skips(const Entry& entry) { return entry.action() == Entry::ACTION_SKIP; }
inline bool NamesTests(const Entry& entry) {
  return !entry.tests().empty() || !entry.keywords().empty();
}
inline bool HasExpired(const Entry& entry, std::int64_t time) {
  return entry.has_expires_at() && time >= entry.expires_at();
}
inline std::uint32_t ProbeEvery(const Entry& entry) {
  return entry.has_probe_every() ? entry.probe_every() : 10;
}
inline std::uint32_t ReleaseAfter(const Entry& entry) {
  return entry.has_release_after() ? entry.release_after() : 5;
}

// Whether a skipped test gets to run. A test's turn comes once in ProbeEvery consecutive numbers,
// and different tests have different turns, so that no run pays for all the hangs.
bool IsProbed(const Entry& entry, std::string_view test, std::uint64_t turn);

// "never", or the last day on which an entry applies, in UTC: "2027-01-31". Given `now`, also a
// number of days or weeks, such as "30d". Throws UsageError, saying what was expected.
std::optional<std::int64_t> ToExpiry(const std::string& text, std::optional<std::int64_t> now = {});
std::string FormatExpiry(const Entry& entry);

}  // namespace torchdog::quarantine
