// What became of tests.
#include "server/query/page.h"
#include "server/query/queries.h"
#include "server/store/codec.h"
#include "server/store/names.h"
#include "server/store/refusal.h"

namespace torchdog {
namespace {

using ResultKey = std::tuple<RowId, NameId>;

// A cursor holds a cell and a test.
constexpr int kTestBits = 32;

pb::Result ReadResult(Database& db, const ResultKey& key) {
  using Text = std::string;
  const auto [test, outcome, duration, message, run, labels, runner] =
      db.Row<Text, pb::Outcome, double, Text, Text, Text, Text>(
            R"(SELECT (SELECT text FROM names WHERE id = ?2), outcome, duration,
                 coalesce((SELECT text FROM names WHERE id = note),
                          (SELECT headline FROM attempts WHERE cell = ?1 AND test = ?2
                           AND headline != '' ORDER BY id DESC)),
                 key, labels, (SELECT runner FROM sessions WHERE cell = ?1 AND seat = results.seat)
               FROM results JOIN cells ON cells.id = cell JOIN runs ON runs.id = run
               JOIN variants ON variants.id = variant WHERE cell = ?1 AND test = ?2)",
            std::get<RowId>(key), std::get<NameId>(key))
          .value();
  pb::Result result;
  result.set_id(test);
  result.set_outcome(outcome);
  result.set_duration_s(duration / kTicksPerSecond);
  if (!message.empty()) result.set_message(message);
  result.set_run(run);
  result.set_cell(std::get<RowId>(key));
  SetLabels(*result.mutable_labels(), labels, runner);
  return result;
}

NameId FindTest(Database& db, const std::string& test) {
  if (test.empty()) throw UsageError("name a test");
  const std::optional<NameId> name = FindName(db, test);
  if (!name) throw Refusal(Refusal::kNotFound, "no run has had that test");
  return *name;
}

void AddTexts(const pb::Attempt& attempt, pb::AttemptList::Try& to) {
  if (!attempt.message().empty()) to.set_message(attempt.message());
  if (!attempt.family().empty()) to.set_family(attempt.family());
  if (!attempt.details().empty()) to.set_details(attempt.details());
  if (!attempt.output().empty()) to.set_output(attempt.output());
  *to.mutable_properties() = attempt.properties();
}

}  // namespace

pb::ResultList ListResults(Database& db, const pb::ListResultsRequest& request) {
  const Page page(request);
  const RowId last_cell = page.CursorOr(0) >> kTestBits;
  std::vector<ResultKey> rows;
  for (const auto& [cell] : db.Rows<RowId>(
           "SELECT id FROM cells WHERE run = ? AND id >= ? AND ?3 IN (0, id) ORDER BY id",
           FindRun(db, request.key()), last_cell, request.cell())) {
    const auto found = db.Rows<RowId, NameId>(
        R"(SELECT cell, test FROM results WHERE cell = ? AND test > ? AND ?3 IN (0, outcome)
           AND (?4 = '' OR instr((SELECT text FROM names WHERE id = test), ?4)) ORDER BY test LIMIT ?5)",
        cell, cell == last_cell ? static_cast<NameId>(page.CursorOr(0)) : 0, request.outcome(),
        request.search(), page.rows_to_read() - rows.size());
    rows.insert(rows.end(), found.begin(), found.end());
  }
  pb::ResultList list;
  page.Trim(rows, list, [](const ResultKey& key) {
    return (std::get<RowId>(key) << kTestBits) | std::get<NameId>(key);
  });
  for (const ResultKey& key : rows) *list.add_results() = ReadResult(db, key);
  return list;
}

pb::ResultList GetTestHistory(Database& db, const pb::TestHistoryRequest& request) {
  const Page page(request);
  auto rows = db.Rows<RowId, NameId>(
      R"(SELECT cell, test FROM cells CROSS JOIN results ON cell = cells.id AND test = ?
         JOIN variants ON variants.id = variant
         ORDER BY torch_order, rocm_order, labels, cell LIMIT ? OFFSET ?)",
      FindTest(db, request.test()), page.rows_to_read(), page.CursorOr(0));
  pb::ResultList list;
  page.TrimByOffset(rows, list);
  for (const ResultKey& key : rows) *list.add_results() = ReadResult(db, key);
  return list;
}

pb::AttemptList ListAttempts(Database& db, const pb::ListAttemptsRequest& request) {
  using Text = std::string;
  pb::AttemptList list;
  for (const auto& [outcome, duration, session, runner, worker, ended_at, rerun, note, signature,
                    blob] : db.Rows<pb::Outcome, double, Text, Text, std::uint32_t, double, bool,
                                    Text, Text, std::optional<Blob>>(
           R"(WITH tries AS (
                SELECT id, outcome, seat, worker, ended_ms, duration, note, rerun, signature, attempt
                FROM attempts WHERE cell = ?1 AND test = ?2
                UNION ALL
                SELECT 0, outcome, seat, worker, ended_ms, duration, note, 0, NULL, NULL
                FROM results WHERE cell = ?1 AND test = ?2
                AND NOT EXISTS (SELECT 1 FROM attempts WHERE cell = ?1 AND test = ?2))
              SELECT outcome, duration, name, runner, worker, started_at + ended_ms / 1000.0, rerun,
                (SELECT text FROM names WHERE id = note),
                (SELECT text FROM names WHERE id = signature), attempt
              FROM tries JOIN sessions ON cell = ?1 AND sessions.seat = tries.seat ORDER BY tries.id)",
           request.cell(), FindTest(db, request.test()))) {
    pb::AttemptList::Try& attempt = *list.add_attempts();
    attempt.set_outcome(outcome);
    attempt.set_duration_s(duration / kTicksPerSecond);
    attempt.set_session(session);
    attempt.set_runner(runner);
    attempt.set_worker(worker);
    attempt.set_ended_at(ended_at);
    attempt.set_decides_nothing(rerun);
    if (!note.empty()) attempt.set_message(note);
    if (!signature.empty()) attempt.set_signature(signature);
    if (blob) AddTexts(Unpacked<pb::Attempt>(*blob), attempt);
  }
  return list;
}

}  // namespace torchdog
