#include "common/quarantine/cover.h"

#include <fmt/core.h>

#include "common/ledger.h"
#include "common/quarantine/scope.h"
#include "common/signature.h"
#include "common/test_id.h"
#include "common/text.h"

namespace torchdog::quarantine {
namespace {

// A server keeps a short message once, however many tests have it.
constexpr std::size_t kLongestSkipReason = 90;

std::vector<Entry> InForce(std::vector<Entry> entries, const Labels& labels, std::int64_t time) {
  std::erase_if(entries,
                [&](const Entry& e) { return HasExpired(e, time) || !InScope(e, labels); });
  return entries;
}

}  // namespace

pb::Cover CoverBy(const Entry& entry, pb::Cover::How how) {
  pb::Cover cover;
  cover.set_how(how);
  cover.set_entry(entry.id());
  cover.set_reason(entry.reason());
  cover.set_link(entry.link());
  return cover;
}

pb::Attempt SkippedAttempt(pb::Cover cover) {
  pb::Attempt attempt;
  attempt.set_outcome(pb::OUTCOME_SKIPPED);
  attempt.set_message(fmt::format(
      "{}{} ({})", kSkipPrefix, Ellipsize(cover.reason(), kLongestSkipReason),
      cover.link().empty() || cover.link().size() > kLongestSkipReason ? "entry " + cover.entry()
                                                                       : cover.link()));
  *attempt.mutable_cover() = std::move(cover);
  return attempt;
}

Coverage::Coverage(std::vector<Entry> entries, Labels labels, std::int64_t time, Probes probes)
    : in_force_(InForce(std::move(entries), labels, time)),
      labels_(std::move(labels)),
      time_(time),
      probes_(std::move(probes)) {}

std::optional<pb::Cover> Coverage::OfTest(std::string_view test) const {
  // To skip beats to mute, and never to probe beats both.
  const auto rank = [](const Entry& entry) {
    return !quarantine::Skips(entry) ? 0 : ProbeEvery(entry) > 0 ? 1 : 2;
  };
  const Entry* chosen = nullptr;
  for (const Quarantine::Match& match : in_force_.Naming(test)) {
    const Entry& entry = in_force_.entries()[match.entry];
    if (!entry.has_signature() && (chosen == nullptr || rank(entry) > rank(*chosen)))
      chosen = &entry;
  }
  if (chosen == nullptr) return std::nullopt;
  // A file has to be imported for its tests to be known.
  if (!quarantine::Skips(*chosen) || !probes_ || FileOfTest(test) == test) {
    return CoverBy(*chosen, pb::Cover::HOW_MUTED);
  }
  const bool probed = ProbeEvery(*chosen) > 0 && probes_(*chosen, test);
  return CoverBy(*chosen, probed ? pb::Cover::HOW_PROBED : pb::Cover::HOW_SKIPPED);
}

bool Coverage::Skips(std::string_view test) const {
  const std::optional<pb::Cover> cover = OfTest(test);
  return cover && cover->how() == pb::Cover::HOW_SKIPPED;
}

void Coverage::Apply(pb::Incident& incident) const {
  if (auto cover = OfFailure(incident.test(), incident.signature())) {
    *incident.mutable_cover() = std::move(*cover);
  }
}

void Coverage::Apply(pb::Attempt& attempt, std::string_view test,
                     const pb::Incident* incident) const {
  if (in_force_.entries().empty() || attempt.outcome() == pb::OUTCOME_NOT_RUN) return;
  std::optional<pb::Cover> cover;
  if (incident != nullptr) {
    if (incident->has_cover()) cover = incident->cover();
  } else if (IsFailure(attempt.outcome())) {
    cover = OfFailure(test, FailureSignature(test, attempt.message()));
  } else {
    cover = OfTest(test);
  }
  if (cover) *attempt.mutable_cover() = std::move(*cover);
}

std::optional<pb::Cover> Coverage::OfFailure(std::string_view test,
                                             std::string_view signature) const {
  if (auto cover = OfTest(test)) return cover;
  const Entry* entry = in_force_.Find(test, signature, labels_, time_);
  return entry == nullptr ? std::nullopt : std::optional(CoverBy(*entry, pb::Cover::HOW_MUTED));
}

}  // namespace torchdog::quarantine
