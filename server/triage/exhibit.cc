#include "server/triage/exhibit.h"

#include <fmt/core.h>

#include "common/display/incident_text.h"
#include "common/names.h"
#include "common/text.h"
#include "server/query/likely_test.h"
#include "server/store/codec.h"
#include "server/store/refusal.h"

namespace torchdog {
namespace {

// With the variables that decide what PyTorch's tests do.
std::string PytestCommand(Database& db, RowId session, const std::string& test) {
  if (test.empty()) return "";
  const auto blob =
      db.Value<Blob>(R"(SELECT environments.environment FROM sessions JOIN environments
                                      ON environments.id = sessions.environment WHERE sessions.id = ?)",
                     session);
  std::string command;
  for (const auto& [name, value] : ToLabels(Unpacked<pb::Environment>(blob.value()).variables())) {
    if (name.starts_with("PYTORCH_TEST") && ShellQuote(name) == name) {
      command += fmt::format("{}={} ", name, ShellQuote(value));
    }
  }
  return command + "python -m pytest " + ShellQuote(test);
}

}  // namespace

void Introduce(Database& db, std::int64_t problem, pb::Problem& to) {
  if (const auto blob = db.Value<Blob>(
          R"(SELECT summary FROM incidents
             WHERE id = (SELECT max(id) FROM incidents WHERE signature = ?))",
          problem)) {
    const auto incident = Unpacked<pb::Incident>(*blob);
    to.set_kind(Name(incident.kind()));
    to.set_headline(Headline(incident, {}));
    if (!incident.family().empty()) to.set_family(incident.family());
  } else if (const auto row = db.Row<std::string, Blob>(
                 R"(SELECT headline, attempt FROM attempts
                    WHERE id = (SELECT max(id) FROM attempts WHERE signature = ?))",
                 problem)) {
    const auto attempt = Unpacked<pb::Attempt>(std::get<Blob>(*row));
    const auto& headline = std::get<std::string>(*row);
    to.set_kind("failure");
    to.set_headline(headline.empty() ? "A failure without a message" : OneLine(headline));
    if (!attempt.family().empty()) to.set_family(attempt.family());
  } else {
    throw Refusal(Refusal::kNotFound, fmt::format("there is no problem {}", problem));
  }
  to.set_id(problem);
  to.set_signature(TextOfName(db, static_cast<NameId>(problem)));
}

Exhibit ReadExhibit(Archive& archive, NameId signature) {
  static const FrameRules kRules = FrameRules::BuiltIn();
  Database& db = archive.db();
  const auto [test, cell, seat, incident_id] =
      db.Row<NameId, RowId, int, std::optional<RowId>>(
            R"(SELECT test, cell, seat, incident FROM sightings JOIN sessions USING (cell, seat)
               WHERE signature = ? ORDER BY imported, started_at DESC, incident LIMIT 1)",
            signature)
          .value();
  const Setting& setting = archive.SettingOf(cell, seat);
  const auto started = Unpacked<pb::RunStarted>(
      db.Value<Blob>("SELECT started FROM sessions WHERE id = ?", setting.id).value());
  const Style style{.rules = &kRules, .directory = started.directory(), .brief = true};
  Exhibit exhibit{.labels = setting.variant->labels};
  std::string culprit = TextOfName(db, test);
  if (incident_id) {
    auto incident = Unpacked<pb::Incident>(
        db.Value<Blob>("SELECT incident FROM incidents WHERE id = ?", *incident_id).value());
    exhibit.command = std::exchange(*incident.mutable_command(), "");
    exhibit.text = FormatIncident(incident, style);
    if (culprit.empty()) culprit = LikelyTest(db, *incident_id, incident);
  } else {
    const auto blob =
        db.Value<Blob>(R"(SELECT attempt FROM attempts WHERE signature = ? AND test = ?
                                        AND cell = ? ORDER BY id DESC)",
                       signature, test, cell);
    exhibit.text = FormatFailure(Unpacked<pb::Attempt>(blob.value()), style);
  }
  if (exhibit.command.empty()) exhibit.command = PytestCommand(db, setting.id, culprit);
  return exhibit;
}

}  // namespace torchdog
