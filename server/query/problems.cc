// Incidents and failures, grouped by signature.
#include <map>
#include <set>

#include "common/names.h"
#include "server/query/evidence.h"
#include "server/query/page.h"
#include "server/query/queries.h"
#include "server/store/codec.h"
#include "server/store/names.h"

namespace torchdog {
namespace {

constexpr std::size_t kMostTestsOfProblem = 100;

class Investigator {
 public:
  explicit Investigator(Database& db) : db_(db) {}

  void Describe(NameId signature, pb::Problem& problem) {
    std::vector<Observation> observations;
    std::map<NameId, std::set<RowId>> bad_cells;
    // An incident outside any test has the test 0, which never passes.
    for (const auto& [test, cell, seat] : db_.Rows<NameId, RowId, int>(
             R"(SELECT test, cell, seat FROM incidents WHERE signature = ?1 UNION
                SELECT test, cell, seat FROM attempts WHERE signature = ?1 ORDER BY 1)",
             signature)) {
      if (bad_cells.size() == kMostTestsOfProblem && !bad_cells.contains(test)) break;
      bad_cells[test].insert(cell);
      observations.push_back({test, &SettingOf(cell, seat), true});
    }
    for (const auto& [test, cells] : bad_cells) {
      if (test == 0) continue;
      problem.add_tests(TextOfName(db_, test));
      for (const auto& [cell, seat] : db_.Rows<RowId, int>(
               R"(SELECT cell, seat FROM cells CROSS JOIN results ON cell = cells.id AND test = ?
                  WHERE outcome IN (?, ?))",
               test, pb::OUTCOME_PASSED, pb::OUTCOME_XPASSED)) {
        if (!cells.contains(cell)) observations.push_back({test, &SettingOf(cell, seat), false});
      }
    }
    const Onset onset = FindOnset(observations);
    if (onset.last_good_rocm) problem.set_last_good_rocm(*onset.last_good_rocm);
    if (onset.first_bad_rocm) problem.set_first_bad_rocm(*onset.first_bad_rocm);
    for (const std::string& factor : FindSeparators(observations)) problem.add_separated_by(factor);
  }

 private:
  const Setting& SettingOf(RowId cell, int seat) {
    const auto key = db_.Row<RowId, RowId, std::string>(
                            R"(SELECT variant, environment, runner FROM sessions
                               JOIN cells ON cells.id = cell WHERE cell = ? AND seat = ?)",
                            cell, seat)
                         .value();
    if (const auto known = settings_.find(key); known != settings_.end()) return known->second;
    const auto& [variant, environment, runner] = key;
    const auto labels = db_.Value<std::string>("SELECT labels FROM variants WHERE id = ?", variant);
    const auto blob =
        db_.Value<Blob>("SELECT environment FROM environments WHERE id = ?", environment);
    const Labels packages = ToLabels(Unpacked<pb::Environment>(blob.value()).packages());
    return settings_.try_emplace(key, ReadLabels(labels.value()), runner, packages).first->second;
  }

  Database& db_;
  std::map<std::tuple<RowId, RowId, std::string>, Setting> settings_;
};

}  // namespace

pb::ProblemList ListProblems(Database& db, const pb::PageRequest& request) {
  const Page page(request);
  // Names are numbered as they are first seen, so the newest problems come first.
  auto rows = db.Rows<NameId, pb::Incident::Kind, std::uint64_t>(
      R"(SELECT signature, max(kind), count(*) FROM incidents WHERE signature < ?1 GROUP BY 1
         UNION ALL
         SELECT signature, 0, count(*) FROM attempts WHERE signature < ?1 GROUP BY 1
         ORDER BY 1 DESC LIMIT ?2)",
      page.CursorOr(Page::kHighest), page.rows_to_read());
  pb::ProblemList list;
  page.TrimByKey(rows, list);
  Investigator investigator(db);
  for (const auto& [signature, kind, occurrences] : rows) {
    pb::Problem& problem = *list.add_problems();
    problem.set_signature(TextOfName(db, signature));
    problem.set_kind(kind == pb::Incident::KIND_UNSPECIFIED ? "failure" : Name(kind));
    problem.set_occurrences(occurrences);
    investigator.Describe(signature, problem);
  }
  return list;
}

}  // namespace torchdog
