#include "server/store/retention.h"

#include "proto/journal.pb.h"

namespace torchdog {
namespace {

void Thin(Database& db, RowId cell) {
  db.Run("DELETE FROM results WHERE cell = ? AND outcome IN (?, ?, ?, ?, ?)", cell,
         pb::OUTCOME_PASSED, pb::OUTCOME_SKIPPED, pb::OUTCOME_XFAILED, pb::OUTCOME_XPASSED,
         pb::OUTCOME_NOT_RUN);
  db.Run(R"(DELETE FROM attempts
            WHERE cell = ?1 AND test NOT IN (SELECT test FROM results WHERE cell = ?1))",
         cell);
  db.Run("DELETE FROM numberings WHERE session IN (SELECT id FROM sessions WHERE cell = ?)", cell);
  db.Run("DELETE FROM listings WHERE cell = ?", cell);
  db.Run("DELETE FROM plans WHERE cell = ?", cell);
  db.Run("UPDATE cells SET thinned = 1 WHERE id = ?", cell);
}

void Remove(Database& db, RowId cell, RowId run) {
  db.Run("DELETE FROM results WHERE cell = ?", cell);
  db.Run("DELETE FROM attempts WHERE cell = ?", cell);
  db.Run("DELETE FROM incidents WHERE cell = ?", cell);
  db.Run("DELETE FROM sessions WHERE cell = ?", cell);
  db.Run("DELETE FROM cells WHERE id = ?", cell);
  if (db.Run("DELETE FROM runs WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM cells WHERE run = ?1)",
             run) > 0) {
    db.Run("DELETE FROM environments WHERE id NOT IN (SELECT environment FROM sessions)");
    db.Run(R"(DELETE FROM variants
              WHERE id NOT IN (SELECT variant FROM cells WHERE variant IS NOT NULL))");
  }
}

}  // namespace

bool Forget(Database& db, const Retention& retention, std::int64_t now,
            const std::function<bool(RowId)>& in_use) {
  for (const bool thinned : {false, true}) {
    const Seconds kept = thinned ? retention.incidents : retention.passes;
    for (const auto& [cell, run] : db.Rows<RowId, RowId>(
             "SELECT id, run FROM cells WHERE thinned = ? AND finished_at < ? LIMIT 16", thinned,
             now - static_cast<std::int64_t>(kept.count()))) {
      if (in_use(cell)) continue;
      thinned ? Remove(db, cell, run) : Thin(db, cell);
      return true;
    }
  }
  return false;
}

}  // namespace torchdog
