// Two runs, test by test.
#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "common/names.h"
#include "common/test_id.h"
#include "common/text.h"
#include "server/analysis/changes.h"
#include "server/query/page.h"
#include "server/query/queries.h"
#include "server/store/codec.h"
#include "server/store/names.h"
#include "server/store/refusal.h"
#include "server/triage/triage.h"

namespace torchdog {
namespace {

// A matrix can have a million of these, so the test is a number until its page is shown.
struct Difference {
  pb::Comparison::Change::Kind kind;
  RowId cell;
  NameId test;
  TestResult before;
  TestResult after;
};

using ResultsByName = std::unordered_map<NameId, TestResult>;

ResultsByName ReadResults(Database& db, RowId cell) {
  if (db.Value<bool>("SELECT thinned FROM cells WHERE id = ?", cell).value()) {
    throw UsageError(
        fmt::format("the cell {} is too old to compare: its passes are not kept", cell));
  }
  ResultsByName results;
  for (const auto& [test, outcome, ticks] : db.Rows<NameId, pb::Outcome, double>(
           "SELECT test, outcome, duration FROM results WHERE cell = ?", cell)) {
    results[test] = {outcome, ticks / kTicksPerSecond};
  }
  return results;
}

void AddDifferences(Database& db, RowId base, RowId cell, std::vector<Difference>& to) {
  const ResultsByName before = ReadResults(db, base);
  const ResultsByName after = ReadResults(db, cell);
  const auto add = [&](NameId test, TestResult was, TestResult is) {
    if (const auto kind = ChangeBetween(was, is)) to.push_back({*kind, cell, test, was, is});
  };
  // These may be there under another spelling.
  std::unordered_map<std::string, NameId> missing;
  for (const auto& [test, result] : before) {
    if (!after.contains(test)) missing[TestIdentity(TextOfName(db, test))] = test;
  }
  for (const auto& [test, result] : after) {
    if (before.contains(test)) {
      add(test, before.at(test), result);
    } else {
      const auto respelt = missing.extract(TestIdentity(TextOfName(db, test)));
      add(test, respelt ? before.at(respelt.mapped()) : TestResult(), result);
    }
  }
  for (const auto& [identity, test] : missing) add(test, before.at(test), {});
}

pb::Run ReadSide(Database& db, const std::string& key, RowId only) {
  pb::Run run = ReadRun(db, FindRun(db, key));
  if (only == 0) return run;
  const auto found = std::ranges::find(run.cells(), only, &pb::Cell::id);
  if (found == run.cells().end()) {
    throw Refusal(Refusal::kNotFound,
                  fmt::format("the run '{}' has no cell {}", OneLine(key), only));
  }
  pb::Run one;
  *one.add_cells() = *found;
  return one;
}

}  // namespace

pb::Comparison CompareRuns(Database& db, const pb::CompareRequest& request) {
  const Page page(request);
  if (request.base().empty()) throw UsageError("name the run to compare it with, as base");
  pb::Comparison comparison;
  std::vector<Difference> differences;
  for (pb::Comparison::Pair& pair : PairCells(ReadSide(db, request.base(), request.base_cell()),
                                              ReadSide(db, request.key(), request.cell()))) {
    if (pair.has_base() && pair.has_cell()) {
      AddDifferences(db, pair.base().id(), pair.cell().id(), differences);
    }
    *comparison.add_pairs() = std::move(pair);
  }
  std::ranges::sort(differences, {},
                    [](const Difference& d) { return std::tuple(d.kind, d.cell, d.test); });
  for (const Difference& d : differences) ++(*comparison.mutable_counts())[Name(d.kind)];
  for (const auto& [kind, cell, test, before, after] : page.Of(differences, comparison)) {
    pb::Comparison::Change& change = *comparison.add_changes();
    change.set_kind(kind);
    change.set_test(TextOfName(db, test));
    change.set_cell(cell);
    if (before.outcome != pb::OUTCOME_UNSPECIFIED) change.set_before(before.outcome);
    if (after.outcome != pb::OUTCOME_UNSPECIFIED) change.set_after(after.outcome);
    change.set_before_s(before.duration_s);
    change.set_after_s(after.duration_s);
  }
  return comparison;
}

}  // namespace torchdog
