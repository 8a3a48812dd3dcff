#include "server/fleet/incident_log.h"

#include <algorithm>

#include "common/ledger.h"
#include "server/store/codec.h"

namespace torchdog {
namespace {

double LostSeconds(const pb::Incident& incident) {
  constexpr double kLongest = 1e9;
  const double seconds =
      incident.readings().empty() ? incident.silent_s() : incident.readings().rbegin()->time_s();
  return seconds > 0 ? std::min(seconds, kLongest) : 0;
}

}  // namespace

void IncidentLog::Add(Seat seat, const pb::Incident& incident, std::int64_t time, bool inferred) {
  Database& db = store_.db;
  std::optional<RowId> replaced;
  if (incident.replaces()) {
    replaced =
        db.Value<RowId>(R"(SELECT id FROM incidents WHERE cell = ? AND seat = ? AND worker = ?
                                  AND kind != ? ORDER BY id DESC)",
                        cell_, seat, incident.worker(), pb::Incident::KIND_INFRA);
  }
  std::optional<NameId> test;
  if (!incident.test().empty()) test = store_.names.Add(incident.test());
  db.Run("INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", replaced,
         cell_, seat, incident.worker(), incident.kind(), test,
         store_.names.Add(incident.signature()), time, inferred, LostSeconds(incident),
         Pack(SummaryOf(incident)), Pack(incident));
  if (!replaced) ++store_.tallies.incidents;
}

void IncidentLog::WithdrawLoss(Seat seat) {
  store_.db.Run("DELETE FROM incidents WHERE cell = ? AND seat = ? AND inferred AND kind = ?",
                cell_, seat, pb::Incident::KIND_INFRA);
}

std::vector<IncidentLog::Summary> IncidentLog::All() const {
  std::vector<Summary> all;
  for (const auto& [seat, test, summary] : store_.db.Rows<Seat, std::optional<std::uint64_t>, Blob>(
           R"(SELECT seat, hash, summary FROM incidents LEFT JOIN names ON names.id = test
              WHERE cell = ? ORDER BY incidents.id)",
           cell_)) {
    all.push_back({seat, test, Unpacked<pb::Incident>(summary)});
  }
  return all;
}

}  // namespace torchdog
