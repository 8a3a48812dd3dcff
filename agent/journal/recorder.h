// The one way that anything enters a run's record.
#pragma once

#include <functional>

#include "agent/journal/journal.h"
#include "common/ledger.h"

namespace torchdog {

// Appends each event to the journal, folds it into the ledger, and then tells the observer.
class Recorder {
 public:
  using Observer = std::function<void(const pb::Event&)>;

  Recorder(const Path& journal, std::function<Seconds()> clock);

  void Observe(Observer observer) { observer_ = std::move(observer); }

  // These throw MachineError. Bytes that are not UTF-8 are recorded spelt out.
  void Record(pb::Event event);
  void Flush() { writer_.Flush(); }

  Position size() const { return writer_.size(); }
  const Ledger& ledger() const { return ledger_; }

 private:
  JournalWriter writer_;
  std::function<Seconds()> clock_;
  Ledger ledger_;
  Observer observer_;
};

}  // namespace torchdog
