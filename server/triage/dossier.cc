#include "server/triage/dossier.h"

#include "server/triage/subjects.h"

namespace torchdog {

Dossier::Dossier(Archive& archive, NameId signature) : subjects(ReadSubjects(archive, signature)) {
  std::vector<const Setting*> bad;
  for (const auto& [cell, seat, tests, lost_s] :
       archive.db().Rows<RowId, int, std::uint32_t, double>(
           R"(SELECT cell, seat, count(DISTINCT coalesce(test, 0)), sum(lost_s) FROM sightings
              WHERE signature = ? GROUP BY cell, seat)",
           signature)) {
    bad.push_back(&archive.SettingOf(cell, seat));
    sightings.push_back({bad.back(), tests, lost_s});
  }
  const auto resolved = archive.db().Value<std::int64_t>(
      "SELECT last_session FROM problems WHERE signature = ? AND resolved_at IS NOT NULL",
      signature);
  diagnosis = Diagnose(subjects, bad, resolved.value_or(0), archive.factors());
}

}  // namespace torchdog
