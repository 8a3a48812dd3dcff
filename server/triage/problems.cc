// Incidents and failures, grouped by signature.
#include <algorithm>
#include <set>

#include "common/test_id.h"
#include "server/analysis/standings.h"
#include "server/query/page.h"
#include "server/store/codec.h"
#include "server/triage/dossier.h"
#include "server/triage/exhibit.h"
#include "server/triage/marks.h"
#include "server/triage/triage.h"

namespace torchdog {
namespace {

constexpr int kTrendDays = 30;
constexpr std::int64_t kSecondsInDay = 86'400;
constexpr int kMostTestsListed = 1000;
constexpr int kMostOccurrences = 100;

void AddSightings(const Dossier& dossier, pb::Problem& to) {
  const std::int64_t today = UnixTime() / kSecondsInDay;
  to.mutable_trend()->Resize(kTrendDays, 0);
  std::set<std::string> arches;
  std::set<std::int64_t> times;
  for (const auto& [setting, tests, lost_s] : dossier.sightings) {
    to.set_occurrences(to.occurrences() + tests);
    to.set_lost_s(to.lost_s() + lost_s);
    times.insert(setting->point.started_at());
    const Labels& labels = setting->variant->labels;
    if (labels.contains("arch")) arches.insert(labels.at("arch"));
    const std::int64_t age = today - (setting->point.started_at() / kSecondsInDay);
    if (age >= kTrendDays) continue;
    const int day = kTrendDays - 1 - static_cast<int>(std::max<std::int64_t>(age, 0));
    to.set_trend(day, to.trend(day) + tests);
  }
  to.mutable_arches()->Add(arches.begin(), arches.end());
  to.set_first_seen_at(*times.begin());
  to.set_last_seen_at(*times.rbegin());
}

void AddTests(Database& db, const Dossier& dossier, pb::Problem& to) {
  std::set<std::string> identities;
  const auto add = [&](const std::string& test) {
    if (test.empty() || !identities.insert(TestIdentity(test)).second) return;
    if (to.tests_size() < kMostTestsListed) to.add_tests(test);
  };
  for (const Subject& subject : dossier.subjects) add(subject.test);
  for (const auto& [test] : db.Rows<std::string>(
           "SELECT text FROM names WHERE id IN (SELECT test FROM sightings WHERE signature = ?)",
           to.id())) {
    add(test);
  }
  to.set_test_count(identities.size());
}

// `problem` has been introduced.
void Complete(Archive& archive, const Dossier& dossier, const pb::Marks& marks,
              pb::Problem& problem) {
  AddSightings(dossier, problem);
  AddTests(archive.db(), dossier, problem);
  Summarize(dossier.diagnosis, archive.factors(), problem);
  if (marks.has_issue()) problem.set_issue(marks.issue());
  if (!marks.has_resolved_at()) return;
  problem.set_state(HasReturned(archive.db(), problem.id()) ? pb::Problem::STATE_REGRESSION
                                                            : pb::Problem::STATE_RESOLVED);
}

// Names are numbered as they are first seen, so this goes from the newest problem to the oldest.
std::optional<NameId> ProblemBefore(Database& db, std::int64_t id) {
  return db
      .Value<std::optional<NameId>>(
          R"(SELECT max(id) FROM (SELECT max(signature) AS id FROM incidents WHERE signature < ?1
             UNION ALL SELECT max(signature) FROM attempts WHERE signature < ?1))",
          id)
      .value();
}

bool Mentions(Database& db, NameId problem, const std::string& text) {
  return text.empty() ||
         db.Value<int>(R"(SELECT 1 FROM names WHERE instr(lower(text), lower(?2)) AND
                                          id IN (SELECT ?1 UNION
                                                 SELECT test FROM sightings WHERE signature = ?1))",
                       problem, text);
}

void AddOccurrences(Archive& archive, pb::ProblemDetail& to) {
  for (const auto& [test, cell, seat, incident] :
       archive.db().Rows<NameId, RowId, int, std::optional<RowId>>(
           R"(SELECT test, cell, seat, min(incident) FROM sightings JOIN sessions USING (cell, seat)
              WHERE signature = ? GROUP BY cell, seat, test
              ORDER BY started_at DESC, sessions.id DESC, test LIMIT ?)",
           to.problem().id(), kMostOccurrences)) {
    const Setting& setting = archive.SettingOf(cell, seat);
    pb::Occurrence& occurrence = *to.add_occurrences();
    if (test != 0) occurrence.set_test(TextOfName(archive.db(), test));
    *occurrence.mutable_at() = setting.point;
    const Labels& labels = setting.variant->labels;
    occurrence.mutable_labels()->insert(labels.begin(), labels.end());
    if (incident) occurrence.set_incident(*incident);
  }
}

pb::ProblemDetail ReadDetail(Archive& archive, std::int64_t id, const Page& page) {
  pb::ProblemDetail detail;
  pb::Problem& problem = *detail.mutable_problem();
  Introduce(archive.db(), id, problem);
  const Dossier dossier(archive, static_cast<NameId>(id));
  *detail.mutable_marks() = ReadMarks(archive.db(), id);
  Complete(archive, dossier, detail.marks(), problem);

  for (const Case& one : page.Of(dossier.diagnosis.cases, detail)) Detail(one, *detail.add_cases());
  for (pb::Standing& standing :
       Standings(dossier.subjects, dossier.diagnosis.cases, problem.kind())) {
    *detail.add_standings() = std::move(standing);
  }
  AddChanges(dossier.diagnosis, archive.factors(), detail);
  AddOccurrences(archive, detail);
  std::set<std::string> runners;
  for (const auto& sighting : dossier.sightings) runners.insert(sighting.setting->point.runner());
  runners.erase("");
  detail.mutable_runners()->Add(runners.begin(), runners.end());
  return detail;
}

}  // namespace

pb::ProblemList ListProblems(Database& db, const pb::ListProblemsRequest& request) {
  const Page page(request);
  Archive archive(db);
  std::vector<pb::Problem> problems;
  for (auto id = ProblemBefore(db, page.CursorOr(Page::kHighest));
       id && problems.size() < page.rows_to_read(); id = ProblemBefore(db, *id)) {
    if (!Mentions(db, *id, request.search())) continue;
    pb::Problem problem;
    Introduce(db, *id, problem);
    Complete(archive, Dossier(archive, *id), ReadMarks(db, *id), problem);
    const bool is_open = problem.state() == pb::Problem::STATE_OPEN ||
                         problem.state() == pb::Problem::STATE_REGRESSION;
    if (is_open || !request.open()) problems.push_back(std::move(problem));
  }
  pb::ProblemList list;
  page.Trim(problems, list, [](const pb::Problem& last) { return last.id(); });
  for (pb::Problem& problem : problems) *list.add_problems() = std::move(problem);
  return list;
}

pb::ProblemDetail GetProblem(Database& db, const pb::ProblemRequest& request) {
  Archive archive(db);
  return ReadDetail(archive, request.id(), Page(request));
}

pb::Issue GetIssue(Database& db, const pb::IssueRequest& request) {
  Archive archive(db);
  const pb::ProblemDetail detail = ReadDetail(archive, request.id(), Page(pb::PageRequest()));
  return WriteIssue(detail, ReadExhibit(archive, static_cast<NameId>(request.id())));
}

}  // namespace torchdog
