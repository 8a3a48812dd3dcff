#include "agent/report/problem_text.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <ranges>

#include "common/display/table.h"
#include "common/duration.h"
#include "common/labels.h"
#include "common/names.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr std::size_t kHeadlineWidth = 160;
constexpr int kMostOccurrencesShown = 10;

std::string DateOf(std::int64_t time) {
  return fmt::format("{:%Y-%m-%d}", fmt::gmtime(static_cast<std::time_t>(time)));
}

std::string StateWords(const pb::Problem& problem, const Style& style) {
  const std::string words = Name(problem.state()) + (problem.flaky() ? ", flaky" : "");
  if (problem.state() == pb::Problem::STATE_REGRESSION) return style.Red(words);
  return problem.state() == pb::Problem::STATE_OPEN ? style.Yellow(words) : style.Green(words);
}

template <typename Texts>
std::string Listed(const Texts& texts, int most) {
  return OneLine(fmt::format("{}{}", fmt::join(texts | std::views::take(most), ", "),
                             texts.size() > most ? fmt::format(" +{}", texts.size() - most) : ""));
}

// torch's version names its ROCm too, where it has one.
std::string VersionAt(const pb::Point& point) {
  if (point.has_torch() && point.torch().find(point.rocm()) != std::string::npos) {
    return OneLine(point.torch());
  }
  const std::string both = fmt::format("{} {}", point.torch(), point.rocm());
  return OneLine(both == " " ? point.run() : Trim(both));
}

std::string Facts(const pb::ProblemDetail& detail, const Style& style) {
  const pb::Problem& problem = detail.problem();
  std::string text;
  const auto add = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) text += fmt::format("  {:<11}{}\n", name, value);
  };
  const auto onset = [](const std::string& good, const std::string& bad, const std::string& fixed) {
    if (bad.empty()) return std::string();
    return OneLine(fmt::format("{}, first bad {}{}",
                               good.empty() ? "no good one before it" : "last good " + good, bad,
                               fixed.empty() ? "" : ", fixed in " + fixed));
  };
  add("State", StateWords(problem, style));
  add("Signature", OneLine(problem.signature()));
  add("Family", OneLine(problem.family()));
  add("ROCm", onset(problem.last_good_rocm(), problem.first_bad_rocm(), problem.fixed_rocm()));
  add("torch", onset(problem.last_good_torch(), problem.first_bad_torch(), problem.fixed_torch()));
  add("Where", OneLine(problem.separation()));
  add("Seen", fmt::format("{}, from {} to {}", Plural(problem.occurrences(), "time"),
                          DateOf(problem.first_seen_at()), DateOf(problem.last_seen_at())));
  if (problem.lost_s() >= 1) add("Time lost", FormatDuration(Seconds(problem.lost_s())));
  add("Runners", Listed(detail.runners(), 8));
  return text;
}

std::string CaseTable(const pb::ProblemDetail& detail, const Style& style) {
  std::string text;
  std::vector<std::string> subjects;
  std::map<std::string, std::vector<Row>> rows;
  for (const pb::Case& one : detail.cases()) {
    std::string subject = one.has_test() ? one.test() : "Outside any test";
    if (one.has_after_test()) subject = "After " + one.after_test();
    if (one.has_likely_test()) subject += fmt::format(" (a guess: {})", one.likely_test());
    if (!rows.contains(subject)) subjects.push_back(subject);
    rows[subject].push_back(
        {{OneLine(FormatLabels(ToLabels(one.line()))),
          one.has_last_good() ? VersionAt(one.last_good()) : "", VersionAt(one.first_bad()),
          one.has_fixed() ? VersionAt(one.fixed()) : "",
          fmt::format("{} of {}{}", one.bad_runs(), one.bad_runs() + one.good_runs(),
                      one.flaky() ? ", flaky" : "")}});
  }
  for (const std::string& subject : subjects) {
    text += fmt::format(
        "\n{}\n{}", style.Bold(OneLine(subject)),
        FormatTable({"LINE", "LAST GOOD", "FIRST BAD", "FIXED", "BAD RUNS"}, rows[subject], style));
  }
  return detail.has_next() ? text + "There are more; --limit 0 shows them all.\n" : text;
}

std::string Section(std::string_view title, const std::vector<std::string>& headings,
                    const std::vector<Row>& rows, const Style& style) {
  return rows.empty()
             ? ""
             : fmt::format("\n{}\n{}", style.Bold(title), FormatTable(headings, rows, style));
}

}  // namespace

std::string FormatProblems(const pb::ProblemList& list, const Style& style) {
  if (list.problems().empty()) return "There are no problems.\n";
  std::vector<Row> rows;
  for (const pb::Problem& problem : list.problems()) {
    rows.push_back({{std::to_string(problem.id()), StateWords(problem, style), problem.kind(),
                     std::to_string(problem.test_count()), Listed(problem.arches(), 3),
                     OneLine(problem.last_good_rocm()), OneLine(problem.first_bad_rocm()),
                     Listed(problem.separated_by(), 4), problem.issue()},
                    Ellipsize(OneLine(problem.headline()), kHeadlineWidth)});
  }
  return FormatTable({"ID", "STATE", "KIND", "TESTS", "ARCH", "LAST GOOD ROCM", "FIRST BAD ROCM",
                      "SEPARATED BY", "ISSUE"},
                     rows, style) +
         (list.has_next() ? "There are more; --limit 0 shows them all.\n" : "");
}

std::string FormatProblem(const pb::ProblemDetail& detail, const Style& style) {
  std::vector<Row> others;
  for (const pb::Standing& standing : detail.standings()) {
    if (standing.kind() < pb::Standing::KIND_UNAFFECTED) continue;
    others.push_back(
        {{OneLine(FormatLabels(ToLabels(standing.line()))), OneLine(standing.text())}});
  }
  std::vector<Row> changes;
  for (const pb::VersionChange& change : detail.changes()) {
    changes.push_back(
        {{OneLine(change.name()), change.has_before() ? OneLine(change.before()) : "not installed",
          change.has_after() ? OneLine(change.after()) : "not installed"}});
  }
  std::vector<Row> latest;
  for (const pb::Occurrence& one : detail.occurrences() | std::views::take(kMostOccurrencesShown)) {
    latest.push_back(
        {{DateOf(one.at().started_at()), OneLine(one.at().run()), OneLine(one.at().runner()),
          one.has_incident() ? std::to_string(one.incident()) : "", OneLine(one.at().job_url())}});
  }
  return fmt::format("{}\n{}{}{}{}{}{}",
                     style.Bold(fmt::format("Problem {}: {}", detail.problem().id(),
                                            OneLine(detail.problem().headline()))),
                     Facts(detail, style), FormatMarks(detail.marks()), CaseTable(detail, style),
                     Section("Elsewhere", {"LINE", "RESULT"}, others, style),
                     Section("What changed", {"NAME", "LAST GOOD", "FIRST BAD"}, changes, style),
                     Section("The latest occurrences", {"DATE", "RUN", "RUNNER", "INCIDENT", "JOB"},
                             latest, style));
}

std::string FormatMarks(const pb::Marks& marks) {
  std::string text;
  if (marks.has_issue()) text += fmt::format("  Issue      {}\n", OneLine(marks.issue()));
  if (marks.has_resolved_at()) {
    text += fmt::format("  Resolved   {}{}\n", DateOf(marks.resolved_at()),
                        marks.has_fixed_in() ? ", in ROCm " + OneLine(marks.fixed_in()) : "");
  }
  for (const pb::Note& note : marks.notes()) {
    text += fmt::format("  Note       {}: {}\n", DateOf(note.written_at()), OneLine(note.text()));
  }
  return text;
}

}  // namespace torchdog
