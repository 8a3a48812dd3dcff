// Reads and appends to journal.pb. See Journal in proto/journal.proto for the format.
#pragma once

#include <functional>

#include "agent/os/file.h"
#include "common/ledger.h"
#include "proto/journal.pb.h"

namespace torchdog {

// Every function throws MachineError.
class JournalWriter {
 public:
  explicit JournalWriter(const Path& path);  // The file must not exist.

  Position Append(const pb::Event& event);
  // From now on, what was appended survives the death of this process.
  void Flush() { file_.Flush(); }
  Position size() const { return size_; }

 private:
  File file_;
  Position size_ = 0;
};

// Every function throws UsageError.
class JournalReader {
 public:
  explicit JournalReader(const Path& path);

  // Visits the events up to the first that is torn or damaged. Returns how many bytes that left.
  std::uint64_t ForEach(const std::function<void(const pb::Event&, Position)>& visit);
  pb::Event At(Position position);
  // Moves `position` past the event, if there is a sound one.
  std::optional<pb::Event> Next(Position& position);

 private:
  std::string_view Bytes(Position position, std::size_t size);

  Path path_;
  File file_;
  std::string window_;
  Position window_start_ = 0;
};

}  // namespace torchdog
