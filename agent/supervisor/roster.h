// The files and tests that the pytests beneath a command have named. Each is numbered for the
// journal once, however many processes run it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "agent/supervisor/history.h"
#include "agent/supervisor/invocation.h"
#include "agent/supervisor/run.h"

namespace torchdog {

class Roster {
 public:
  explicit Roster(Run& run) : run_(run) {}

  WorkerId NewWorker() { return workers_++; }
  // The first pytest's rootdir chooses the history.
  void Invoked(const pb::Invocation& invocation);
  History& history() { return history_; }

  // Usually the file's own name. Another project's file of the same name goes by its path.
  std::string NameOf(const std::string& name, const Path& path) const;
  // `path` may be empty.
  EntryId File(const std::string& name, const Path& path, const Path& rootdir);
  EntryId Test(WorkerId worker, const std::string& id);
  void List(WorkerId worker, std::span<const std::string> tests);
  // From now on the file's tests speak for it, even if it has none.
  void Imported(WorkerId worker, EntryId file);

  TestPath PathOf(EntryId entry, const Path& rootdir) const;

 private:
  Run& run_;
  WorkerId workers_ = 0;
  bool invoked_ = false;
  History history_;
  std::unordered_map<std::string, EntryId> entries_;
  std::unordered_map<EntryId, Path> paths_;
};

}  // namespace torchdog
