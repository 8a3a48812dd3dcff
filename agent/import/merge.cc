#include "agent/import/merge.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "agent/import/order.h"
#include "common/ledger.h"

namespace torchdog::importer {
namespace {

// Nightlies are a day apart, and no job lasts half of that.
constexpr double kLongestGapS = 12 * 3600;

const std::string& NameOf(const Account& file) { return file.files.begin()->second; }

std::size_t SharedResults(const Account& job, const Account& file) {
  return static_cast<std::size_t>(std::ranges::count_if(file.tests(), [&](const Test& test) {
    const Test* known = job.Find(test.id);
    return !test.tries.empty() && known != nullptr && !known->tries.empty();
  }));
}

double GapBetween(const Account& a, const Account& b) {
  if (a.began == 0 || b.began == 0) return 0;
  return std::max({a.began - b.ended, b.began - a.ended, 0.0});
}

// pytest writes its XML last, so one that goes on past a hang is from a job that did not hang.
bool GoesPastHang(const Account& job, const Account& file) {
  return std::ranges::any_of(job.findings, [&](const Finding& finding) {
    const pb::Incident& incident = finding.incident;
    const Test* next = file.Neighbour(incident.after_test(), 1);
    if (incident.kind() != pb::Incident::KIND_HANG || next == nullptr || next->tries.empty())
      return false;
    const Test* known = job.Find(next->id);
    return known == nullptr || known->tries.empty() || known->tries.back().has_incident;
  });
}

// Two copies of one log, or of overlapping parts of it, have the same results at the same times.
bool IsSameLog(const Account& job, const Account& file) {
  return std::ranges::all_of(file.tests(), [&](const Test& test) {
    const Test* known = job.Find(test.id);
    if (test.tries.empty() || known == nullptr || known->tries.empty()) return true;
    const Try& mine = test.tries.front();
    return std::ranges::any_of(known->tries, [&](const Try& other) {
      return mine.time != 0 && std::floor(mine.time) == std::floor(other.time) &&
             mine.outcome == other.outcome &&
             (mine.has_incident || mine.duration_s == other.duration_s);
    });
  });
}

bool AreLogsOfOneJob(const Account& job, const Account& file, std::size_t shared) {
  // A log holds its own retries, so a test that runs again in another log is another job's.
  if (shared > 0) return IsSameLog(job, file);
  return (job.began == 0) == (file.began == 0) && (job.findings.empty() || file.findings.empty());
}

// How well a file fits a job, or nothing if it cannot be of that job.
std::optional<std::pair<std::size_t, double>> Fit(const Account& job, const Account& file) {
  if (!job.facts.Disagreement(file.facts).empty() || (!file.is_log && GoesPastHang(job, file)))
    return std::nullopt;
  const std::size_t shared = SharedResults(job, file);
  const double gap_s = GapBetween(job, file);
  const bool other_host = !job.host.empty() && !file.host.empty() && job.host != file.host;
  if (file.is_log ? !AreLogsOfOneJob(job, file, shared) : shared > 0 && other_host)
    return std::nullopt;
  // pytest's XML may have a local time, which cannot be compared with a log's.
  constexpr double kWidestZoneS = 14 * 3600;
  if (gap_s > kLongestGapS + (job.is_log && shared > 0 ? kWidestZoneS : 0)) return std::nullopt;
  return std::pair(shared, -gap_s);
}

// A log and XML tell of the same tries. The log knows of crashes and when each try ended, and the
// XML has whole messages.
void Reconcile(std::vector<Try>& logged, std::vector<Try> written) {
  std::vector<Try> extra;
  auto next = logged.begin();
  for (Try& attempt : written) {
    const auto same = std::find_if(next, logged.end(), [&](const Try& other) {
      return IsFailure(other.outcome) == IsFailure(attempt.outcome);
    });
    if (same == logged.end()) {
      extra.push_back(std::move(attempt));
      continue;
    }
    next = same + 1;
    if (same->has_incident) continue;
    if (attempt.said) same->said = attempt.said;
    if (attempt.duration_s > 0) same->duration_s = attempt.duration_s;
  }
  // Earlier failures that the log does not show must not overturn the pass that both end with.
  const bool passed = !written.empty() && !IsFailure(written.back().outcome);
  for (Try& attempt : extra) {
    const bool goes_first = passed && IsFailure(attempt.outcome);
    logged.insert(goes_first ? logged.begin() : logged.end(), std::move(attempt));
  }
}

void AbsorbFindings(Account& job, Account& file) {
  // Where one part of a log ends is no incident, if another part goes on from there.
  if (job.is_log && file.is_log) {
    Account& earlier = job.ended <= file.ended ? job : file;
    if (earlier.ended != 0)
      std::erase_if(earlier.findings, [](const Finding& one) { return one.how == kLogEnds; });
  }
  for (Finding& finding : file.findings) {
    const auto is_same = [&](const Finding& known) {
      return known.incident.kind() == finding.incident.kind() &&
             known.incident.test() == finding.incident.test() && finding.time != 0 &&
             std::floor(known.time) == std::floor(finding.time);
    };
    if (std::ranges::none_of(job.findings, is_same)) job.Report(std::move(finding));
  }
}

void Absorb(Account& job, Account file) {
  const bool same_tries = job.is_log;
  std::uint32_t processes = 0;
  for (const Test& test : job.tests()) {
    for (const Try& attempt : test.tries) processes = std::max(processes, attempt.process + 1);
  }
  for (Test& test : file.tests()) {
    Test& known = job.Enter(test.id);
    known.expected = known.expected || test.expected;
    for (Try& attempt : test.tries) attempt.process += processes;
    if (same_tries) {
      Reconcile(known.tries, std::move(test.tries));
      continue;
    }
    // Only a failure is retried, so with no times to go by, the pass came last.
    const bool goes_first = !known.tries.empty() && !test.tries.empty() &&
                            file.began <= job.latest_start && IsFailure(test.tries.back().outcome);
    known.tries.insert(goes_first ? known.tries.begin() : known.tries.end(), test.tries.begin(),
                       test.tries.end());
  }
  AbsorbFindings(job, file);
  job.facts.Absorb(file.facts);
  job.files.merge(file.files);
  if (job.host.empty()) job.host = file.host;
  if (job.incomplete.empty()) job.incomplete = file.incomplete;
  if (job.failed_step.empty()) job.failed_step = file.failed_step;
  job.latest_start = std::max(job.latest_start, file.began);
  if (job.is_log == file.is_log || job.began == 0) {
    job.Saw(file.began);
    job.Saw(file.ended);
  }
}

void Join(std::vector<Account>& jobs, Account file) {
  Account* best = nullptr;
  std::optional<std::pair<std::size_t, double>> best_fit;
  for (Account& job : jobs) {
    if (const auto fit = Fit(job, file); fit > best_fit)
      std::tie(best, best_fit) = std::pair(&job, fit);
  }
  if (best != nullptr) return Absorb(*best, std::move(file));
  file.latest_start = file.began;
  jobs.push_back(std::move(file));
}

// How many leading folders two files share.
std::size_t Nearness(const Account& a, const Account& b) {
  const std::string& path = NameOf(a);
  return static_cast<std::size_t>(
      std::count(path.begin(), std::ranges::mismatch(path, NameOf(b)).in1, '/'));
}

void LendLabels(const std::vector<Account>& lenders, Account& file) {
  std::vector<const Account*> nearest;
  for (const Account& lender : lenders) {
    if (!lender.facts.empty()) nearest.push_back(&lender);
  }
  std::ranges::stable_sort(nearest, std::greater(),
                           [&](const Account* one) { return Nearness(*one, file); });
  std::map<std::uint64_t, std::string> lent;
  for (const Account* lender : nearest) {
    if (nearest.size() > 1 && !file.facts.Disagreement(lender->facts).empty()) continue;
    file.facts.Absorb(lender->facts);
    lent.insert(lender->files.begin(), lender->files.end());
  }
  file.files.merge(lent);
}

}  // namespace

std::vector<Account> MergeJobs(std::vector<Account> files) {
  const auto key = [](const Account& file) {
    return std::tuple(file.began, file.files.begin()->first);
  };
  std::ranges::stable_sort(files, {}, key);
  const auto copies = std::ranges::unique(files, {}, key);
  files.erase(copies.begin(), copies.end());
  CompleteIds(files);

  std::vector<Account> lenders;
  std::vector<Account> results;
  for (Account& file : files) (file.HasResults() ? results : lenders).push_back(std::move(file));
  if (results.empty()) std::swap(results, lenders);

  std::vector<Account> jobs;
  std::vector<Account> xml_jobs;
  for (Account& file : results) {
    LendLabels(lenders, file);
    Join(file.is_log ? jobs : xml_jobs, std::move(file));
  }
  for (Account& xml : xml_jobs) Join(jobs, std::move(xml));
  for (const Account& lender : lenders) {
    if (jobs.size() == 1 && jobs[0].failed_step.empty()) jobs[0].failed_step = lender.failed_step;
  }
  return jobs;
}

}  // namespace torchdog::importer
