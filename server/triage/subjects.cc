#include "server/triage/subjects.h"

#include <set>

#include "common/ledger.h"
#include "common/names.h"
#include "common/test_id.h"
#include "server/query/likely_test.h"
#include "server/store/codec.h"

namespace torchdog {
namespace {

constexpr int kMostSubjects = 100;
constexpr int kMostWitnesses = 8;

using CellIds = std::set<RowId>;
using NameIds = std::set<NameId>;

// Adds the cells in which any of `tests` passed, and sets the others aside. With `any_outcome` it
// is enough that its session got past it and finished.
void AddResults(Archive& archive, const NameIds& tests, bool any_outcome, CellIds taken,
                Subject& to) {
  for (const NameId test : tests) {
    for (const auto& [cell, run, seat, outcome, finished] :
         archive.db().Rows<RowId, RowId, int, pb::Outcome, bool>(
             R"(SELECT cell, run, seat, outcome, ?2 AND (SELECT status IN (0, 1) FROM sessions
                  WHERE sessions.cell = results.cell AND sessions.seat = results.seat)
                FROM cells CROSS JOIN results ON cell = cells.id AND test = ?1)",
             test, any_outcome)) {
      if (taken.contains(cell)) continue;
      const bool passed = outcome == pb::OUTCOME_PASSED || outcome == pb::OUTCOME_XPASSED;
      if (any_outcome ? finished : passed) {
        taken.insert(cell);
        to.observations.push_back({&archive.SettingOf(cell, seat)});
      } else if (!any_outcome) {
        std::string what = Name(outcome);
        std::ranges::replace(what, '_', ' ');
        if (IsFailure(outcome)) what += " (another problem)";
        to.asides.push_back({&archive.VariantOf(cell), what, run});
      }
    }
  }
}

// A file that imports has no result of its own, so its tests speak for it.
NameIds TestsOfFile(Database& db, const NameIds& files) {
  NameIds tests;
  for (const NameId file : files) {
    for (const auto& [test] : db.Rows<NameId>(
             "SELECT id FROM names WHERE text > ?1 || '::' AND text < ?1 || ':;' LIMIT ?2",
             TextOfName(db, file), kMostWitnesses)) {
      tests.insert(test);
    }
  }
  return tests;
}

// Where a run of the same platform ended in another way, that is why it shows nothing.
void AddUnreached(Archive& archive, NameId signature, Subject& to) {
  std::set<std::string> platforms;
  for (const Observation& seen : to.observations) {
    if (seen.bad) platforms.insert(seen.setting->variant->platform);
  }
  for (const auto& [cell, kind] : archive.db().Rows<RowId, pb::Incident::Kind>(
           R"(SELECT cell, kind FROM incidents JOIN sessions USING (cell, seat)
              WHERE imported AND signature != ?)",
           signature)) {
    const Variant& variant = archive.VariantOf(cell);
    const auto is_of_line = [&](const Subject::Aside& a) {
      return a.variant->line == variant.line;
    };
    if (platforms.contains(variant.platform) && std::ranges::none_of(to.asides, is_of_line)) {
      to.asides.push_back({&variant, "not reached: another " + Name(kind)});
    }
  }
}

Subject ReadTest(Archive& archive, NameId signature, NameId test) {
  Database& db = archive.db();
  Subject subject{.test = TextOfName(db, test)};
  const NameIds spellings = SpellingsOf(db, subject.test);
  CellIds bad;
  for (const NameId spelling : spellings) {
    for (const auto& [cell, seat, recovered] : db.Rows<RowId, int, bool>(
             R"(SELECT cell, min(seat), (SELECT outcome IN (?3, ?4) FROM results
                                         WHERE results.cell = sightings.cell AND test = ?2)
                FROM sightings WHERE signature = ?1 AND test = ?2 GROUP BY cell)",
             signature, spelling, pb::OUTCOME_FLAKY, pb::OUTCOME_PASSED)) {
      if (!bad.insert(cell).second) continue;
      subject.observations.push_back({&archive.SettingOf(cell, seat), true, recovered});
    }
  }
  const bool is_file = FileOfTest(subject.test) == subject.test;
  if (is_file) AddResults(archive, TestsOfFile(db, spellings), false, bad, subject);
  AddResults(archive, spellings, false, bad, subject);
  return subject;
}

// No test passes to show these gone. What does is the test that is guessed at, or else finishing
// after the same tests, or else the same command ending green.
Subject ReadOutside(Archive& archive, NameId signature) {
  Database& db = archive.db();
  Subject subject;
  CellIds bad;
  NameIds before;
  for (const auto& [id, cell, seat] : db.Rows<RowId, RowId, int>(
           R"(SELECT max(id), cell, seat FROM incidents WHERE signature = ? AND test IS NULL
              GROUP BY cell, seat ORDER BY 1 DESC)",
           signature)) {
    bad.insert(cell);
    subject.observations.push_back({&archive.SettingOf(cell, seat), true});
    if (subject.observations.size() > kMostWitnesses) continue;
    const auto incident = Unpacked<pb::Incident>(
        db.Value<Blob>("SELECT summary FROM incidents WHERE id = ?", id).value());
    if (incident.after_test().empty()) continue;
    if (subject.after_test.empty()) subject.after_test = incident.after_test();
    if (subject.likely_test.empty()) subject.likely_test = LikelyTest(db, id, incident);
    before.merge(SpellingsOf(db, incident.after_test()));
  }
  if (!subject.likely_test.empty()) {
    AddResults(archive, SpellingsOf(db, subject.likely_test), false, bad, subject);
  } else if (!before.empty()) {
    // A run that died at the same place in another way did not get past it either.
    for (const auto& [cell] : db.Rows<RowId>(
             "SELECT cell FROM incidents JOIN sessions USING (cell, seat) WHERE imported")) {
      bad.insert(cell);
    }
    AddResults(archive, before, true, bad, subject);
  } else {
    for (const auto& [cell, seat] : db.Rows<RowId, int>(
             R"(SELECT cell, seat FROM sessions WHERE status = 0 AND work IN
                  (SELECT work FROM incidents JOIN sessions USING (cell, seat)
                   WHERE signature = ? AND test IS NULL))",
             signature)) {
      const Setting* setting = &archive.SettingOf(cell, seat);
      if (std::ranges::count(subject.observations, setting, &Observation::setting) > 0) continue;
      subject.observations.push_back({setting});
    }
  }
  return subject;
}

}  // namespace

Subject ReadSubject(Archive& archive, NameId signature, NameId test) {
  return test == 0 ? ReadOutside(archive, signature) : ReadTest(archive, signature, test);
}

std::vector<Subject> ReadSubjects(Archive& archive, NameId signature) {
  std::vector<Subject> subjects;
  std::set<std::string> identities;
  for (const auto& [test] : archive.db().Rows<NameId>(
           R"(SELECT test FROM sightings JOIN cells ON cells.id = cell
              JOIN variants ON variants.id = variant WHERE signature = ?
              GROUP BY test ORDER BY test IS NULL DESC, max(rocm_order) DESC, min(rocm_order),
              max(run) DESC, test LIMIT ?)",
           signature, kMostSubjects)) {
    if (!identities.insert(TestIdentity(TextOfName(archive.db(), test))).second) continue;
    subjects.push_back(ReadSubject(archive, signature, test));
  }
  if (!subjects.empty()) AddUnreached(archive, signature, subjects.front());
  return subjects;
}

}  // namespace torchdog
