#include "agent/report/reports.h"

#include "agent/report/html.h"
#include "agent/report/junit.h"
#include "agent/report/results.h"
#include "common/display/incident_text.h"
#include "common/json.h"

namespace torchdog {
namespace {

Style StyleOf(const Ledger& ledger, const FrameRules& rules) {
  return {.rules = &rules, .directory = ledger.runs().front().started.directory()};
}

}  // namespace

void WriteIncident(const RunFolder& folder, std::size_t number, const pb::Incident& incident,
                   const FrameRules& rules) {
  const Path path = folder.path() / RunFolder::Incident(number);
  MakeFolders(path);
  pb::Snapshot snapshot = incident.snapshot();
  if (!incident.has_snapshot()) snapshot.add_gaps("no snapshot could be taken");
  WriteFile(path / "snapshot.json", DumpMessage(snapshot));
  // Last, so that it shows the folder to be whole.
  WriteFile(path / "incident.txt", FormatIncident(incident, {.rules = &rules}));
}

void WriteData(const RunFolder& folder, const Ledger& ledger, const Verdict& verdict,
               const FrameRules& rules) {
  JournalReader journal(folder.Journal());
  const Style style = StyleOf(ledger, rules);
  const Record record{ledger, journal, verdict, style};
  WriteResults(record, folder.Results());
  WriteJUnit(record, folder.JUnit());

  std::size_t number = 0;
  for (const Ledger::Incident& incident : ledger.incidents()) {
    std::error_code ignored;
    const Path text = folder.path() / RunFolder::Incident(++number) / "incident.txt";
    if (!std::filesystem::exists(text, ignored)) {
      WriteIncident(folder, number, record.Load(incident), rules);
    }
  }
}

void WritePage(const RunFolder& folder, const Ledger& ledger, const Verdict& verdict,
               const FrameRules& rules) {
  JournalReader journal(folder.Journal());
  const Style style = StyleOf(ledger, rules);
  WriteHtml({ledger, journal, verdict, style}, folder.Html());
}

void WriteReports(const RunFolder& folder, const Ledger& ledger, const Verdict& verdict,
                  const FrameRules& rules) {
  WriteData(folder, ledger, verdict, rules);
  WritePage(folder, ledger, verdict, rules);
}

}  // namespace torchdog
