#pragma once

#include "agent/journal/journal.h"
#include "common/display/style.h"
#include "common/verdict.h"

namespace torchdog {

// A run that has ended, as the report writers see it.
struct Record {
  const Ledger& ledger;
  JournalReader& journal;
  const Verdict& verdict;
  const Style& style;

  pb::Attempt Load(const Ledger::Attempt& attempt) const {
    return journal.At(attempt.position).attempt();
  }
  pb::Incident Load(const Ledger::Incident& incident) const {
    return incident.position ? journal.At(*incident.position).incident() : incident.summary;
  }
};

}  // namespace torchdog
