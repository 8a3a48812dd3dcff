#include "agent/report/quarantine_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "common/display/table.h"
#include "common/names.h"
#include "common/quarantine/file.h"
#include "common/quarantine/scope.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr std::size_t kSubjectWidth = 60;
constexpr std::size_t kReasonWidth = 110;
constexpr std::size_t kMostIdsNamed = 3;
constexpr int kMostChangesListed = 10;

std::string CountOfEntries(std::size_t count) {
  return fmt::format("{} {}", count, count == 1 ? "entry" : "entries");
}

std::string Standing(const pb::QuarantineStatus& status, const Style& style) {
  if (status.state() == pb::QuarantineStatus::STATE_EXPIRED) return style.Red("expired");
  if (status.ready_to_release()) return style.Green("ready");
  if (status.matches_nothing()) return style.Yellow("no match");
  const std::string state = Name(status.state());
  return status.state() == pb::QuarantineStatus::STATE_EXPIRING ? style.Yellow(state) : state;
}

Row RowOfEntry(const pb::QuarantineStatus& status, const Style& style) {
  const pb::QuarantineEntry& entry = status.entry();
  const std::string note =
      fmt::format("{} {}", Ellipsize(entry.reason(), kReasonWidth), entry.link());
  const bool has_signature_too = entry.has_signature() && quarantine::NamesTests(entry);
  std::vector<std::string> notes = {has_signature_too ? "Only with " + entry.signature() : "",
                                    std::string(Trim(note)), status.advice()};
  std::erase(notes, "");
  std::ranges::transform(notes, notes.begin(), OneLine);
  const std::string passes =
      fmt::format("{}/{}", status.passes_in_a_row(), quarantine::ReleaseAfter(entry));
  return {{OneLine(entry.id()), Standing(status, style), Name(entry.action()),
           quarantine::FormatExpiry(entry), status.runs() > 0 ? passes : "",
           status.runs() > 0 ? std::to_string(status.failures()) : "",
           OneLine(quarantine::DescribeScope(entry)),
           Ellipsize(OneLine(quarantine::DescribeSubjects(entry)), kSubjectWidth)},
          fmt::to_string(fmt::join(notes, "\n  "))};
}

}  // namespace

std::string FormatQuarantine(const pb::QuarantineList& list, const Style& style) {
  std::vector<Row> rows;
  for (const pb::QuarantineStatus& status : list.entries()) {
    rows.push_back(RowOfEntry(status, style));
  }
  return FormatTable({"ID", "STATE", "ACTION", "EXPIRES", "PASSES", "FAILURES", "WHERE", "COVERS"},
                     rows, style);
}

std::string FormatQuarantineEntry(const pb::QuarantineStatus& status, const Style& style) {
  std::string text = Printable(quarantine::ToYaml({&status.entry(), 1}));
  text += fmt::format("\n{}: {} in its scope, {} matched, {} passed, {} failed.\n",
                      Standing(status, style), Plural(status.runs(), "run"),
                      Plural(status.matched_tests(), "test"), status.passes(), status.failures());
  if (!status.advice().empty()) text += OneLine(status.advice()) + "\n";
  std::vector<Row> rows;
  for (const pb::QuarantineStatus::Case& one : status.cases()) {
    rows.push_back({{std::to_string(one.passes_in_a_row()), std::to_string(one.passes()),
                     std::to_string(one.failures()), OneLine(FormatLabels(ToLabels(one.labels()))),
                     one.test().empty() ? "outside any test" : OneLine(one.test())}});
  }
  if (rows.empty()) return text;
  return text + "\n" +
         FormatTable({"IN A ROW", "PASSES", "FAILURES", "WHERE", "TEST"}, rows, style);
}

std::string FormatQuarantineChange(const std::string& verb, const pb::QuarantineChange& change) {
  if (change.entries().empty() || change.entries_size() > kMostChangesListed) {
    return fmt::format("{} {}\n", verb,
                       CountOfEntries(static_cast<std::size_t>(change.entries_size())));
  }
  std::string text;
  for (const pb::QuarantineEntry& entry : change.entries()) {
    const std::string scope = quarantine::DescribeScope(entry);
    text += OneLine(fmt::format(
        "{} {}: {} {}, {}, {}", verb, entry.id(), Name(entry.action()),
        quarantine::DescribeSubjects(entry), scope.empty() ? "everywhere" : "where " + scope,
        entry.has_expires_at() ? "until " + quarantine::FormatExpiry(entry) : "with no expiry"));
    text += '\n';
  }
  return text;
}

std::string SummarizeStale(const pb::QuarantineList& list) {
  using Status = pb::QuarantineStatus;
  std::vector<std::string> parts;
  const auto add = [&](const char* one, const char* many, const auto& applies) {
    std::vector<std::string> ids;
    for (const Status& status : list.entries()) {
      if (std::invoke(applies, status)) ids.push_back(OneLine(status.entry().id()));
    }
    if (ids.empty()) return;
    parts.push_back(fmt::format("{} {}", CountOfEntries(ids.size()), ids.size() == 1 ? one : many));
    if (ids.size() <= kMostIdsNamed) parts.back() += fmt::format(" ({})", fmt::join(ids, ", "));
  };
  add("has expired", "have expired",
      [](const Status& status) { return status.state() == Status::STATE_EXPIRED; });
  add("is ready for release", "are ready for release", &Status::ready_to_release);
  add("names what no run has had", "name what no run has had",
      [](const Status& status) { return !status.unmatched().empty(); });
  return fmt::to_string(fmt::join(parts, ", and "));
}

}  // namespace torchdog
