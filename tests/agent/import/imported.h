// Imports made-up text, as `torchdog import` does its files.
#pragma once

#include <fmt/format.h>

#include <string>
#include <vector>

#include "agent/import/diagnose.h"
#include "agent/import/job_writer.h"
#include "agent/import/junit_reader.h"
#include "agent/import/log_reader.h"
#include "agent/import/merge.h"
#include "agent/import/order.h"
#include "common/ledger.h"
#include "common/names.h"
#include "common/verdict.h"

namespace torchdog::importer {

struct Imported {
  explicit Imported(const std::vector<std::string>& texts) {
    static const Settings kSettings;
    std::vector<Account> files;
    for (const std::string& text : texts) {
      const std::string name = fmt::format("file{}", files.size());
      LogReader reader;
      if (!LooksLikeXml(text)) reader.Add(text);
      files.push_back(LooksLikeXml(text) ? ReadJUnit(text, name) : reader.Finish(name));
    }
    GuessTests(files, {});
    for (Account& job : MergeJobs(std::move(files))) {
      Diagnose(job, kSettings.frames, kSettings.errors);
      WriteJob(job, kSettings, "", 1, [&](pb::Event event, Seconds) {
        ledger.Apply(event, events.size());
        events.push_back(std::move(event));
      });
    }
  }
  explicit Imported(const std::string& text) : Imported(std::vector{text}) {}

  // "a.py::x passed, a.py::y failed"
  std::string Outcomes() const {
    std::vector<std::string> outcomes;
    for (const Ledger::Entry* entry : ledger.Reported()) {
      outcomes.push_back(entry->id + " " + Name(entry->outcome));
    }
    return fmt::to_string(fmt::join(outcomes, ", "));
  }

  // "hang call in a.py::y after a.py::x; ..."
  std::string Incidents() const {
    std::vector<std::string> lines;
    for (const Ledger::Incident& each : ledger.incidents()) {
      const pb::Incident& one = each.summary;
      lines.push_back(Name(one.kind()) + " " + Name(one.phase()) +
                      (one.test().empty() ? "" : " in " + one.test()) +
                      (one.after_test().empty() ? "" : " after " + one.after_test()));
    }
    return fmt::to_string(fmt::join(lines, "; "));
  }

  const pb::Incident& incident() const {
    return events.at(ledger.incidents().at(0).position.value()).incident();
  }

  std::vector<pb::Attempt> Attempts(const std::string& id) const {
    std::vector<pb::Attempt> attempts;
    for (const Ledger::Entry& entry : ledger.entries()) {
      if (entry.id != id) continue;
      for (const auto& one : entry.attempts) attempts.push_back(events.at(one.position).attempt());
    }
    return attempts;
  }

  const pb::RunStarted& started() const { return ledger.runs().at(0).started; }
  int Status() const { return Judge(ledger).status; }

  Ledger ledger;
  std::vector<pb::Event> events;
};

// Each line of `text` as GitHub stamps it, at "05:00:00" or the like.
inline std::string Stamped(const std::string& clock, const std::string& text) {
  std::string stamped;
  for (std::size_t at = 0; at < text.size();) {
    const std::size_t end = std::min(text.find('\n', at), text.size());
    stamped += fmt::format("2026-03-04T{}.0000000Z {}\n", clock, text.substr(at, end - at));
    at = end + 1;
  }
  return stamped;
}

}  // namespace torchdog::importer
