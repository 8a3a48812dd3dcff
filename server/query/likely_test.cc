#include "server/query/likely_test.h"

#include <algorithm>

#include "common/test_id.h"
#include "server/store/codec.h"

namespace torchdog {
namespace {

constexpr int kMostCellsSearched = 20;

// In the order of the cell's listings, or 0.
NameId TestAfter(Database& db, RowId cell, NameId test) {
  bool found = false;
  for (const auto& [names] : db.Rows<Blob>(
           "SELECT names FROM listings WHERE cell = ? AND file IS NOT NULL ORDER BY file, id",
           cell)) {
    for (const NameId name : UnpackNumbers(names)) {
      if (std::exchange(found, name == test)) return name;
    }
  }
  return 0;
}

}  // namespace

std::set<NameId> SpellingsOf(Database& db, const std::string& test) {
  const std::string identity = TestIdentity(test);
  std::set<NameId> names;
  for (const std::string& spelling : {test, identity, "test/" + identity}) {
    if (const auto name = FindName(db, spelling)) names.insert(*name);
  }
  return names;
}

std::string LikelyTest(Database& db, RowId id, const pb::Incident& incident) {
  if (!incident.likely_test().empty()) return incident.likely_test();
  const bool is_silence = incident.kind() == pb::Incident::KIND_HANG && incident.test().empty() &&
                          incident.phase() != pb::PHASE_EXIT && !incident.after_test().empty();
  if (!is_silence) return "";
  // Where torchdog watched, it knows that no test was running.
  const auto torch = db.Value<std::string>(
      R"(SELECT torch_order FROM incidents JOIN sessions USING (cell, seat)
         JOIN cells ON cells.id = cell JOIN variants ON variants.id = variant
         WHERE incidents.id = ? AND imported)",
      id);
  if (!torch) return "";
  for (const NameId test : SpellingsOf(db, incident.after_test())) {
    // Tests come and go with torch, so the nearest older one is asked first.
    for (const auto& [cell] : db.Rows<RowId>(
             R"(SELECT cell FROM cells CROSS JOIN results ON cell = cells.id AND test = ?1
                JOIN variants ON variants.id = variant
                WHERE cell NOT IN (SELECT cell FROM incidents WHERE signature =
                                     (SELECT signature FROM incidents WHERE id = ?4))
                ORDER BY torch_order > ?2, torch_order DESC, cell DESC LIMIT ?3)",
             test, *torch, kMostCellsSearched, id)) {
      if (const NameId next = TestAfter(db, cell, test); next != 0) return TextOfName(db, next);
    }
  }
  return "";
}

}  // namespace torchdog
