#include "agent/supervisor/history.h"

#include <fmt/core.h>

#include "agent/os/system.h"
#include "common/text.h"

namespace torchdog {

History::History(const std::string& rootdir, const std::map<std::string, std::string>& labels) {
  std::uint64_t key = StableHash(rootdir);
  for (const char* label : {"arch", "os", "config"}) {
    key = CombineHash(key, StableHash(labels.contains(label) ? labels.at(label) : ""));
  }
  if (const auto cache = CacheFolder()) path_ = *cache / "history" / fmt::format("{:016x}.pb", key);
  Load();
}

void History::Borrow(const std::string& file, const pb::FileHistory& history) {
  files_[file] = Durations(history, Today());
}

std::optional<Seconds> History::FileEstimate(const std::string& file) const {
  const auto found = files_.find(file);
  return found == files_.end() ? std::nullopt : std::optional(found->second.Total());
}

std::optional<Seconds> History::Estimate(std::string_view test) const {
  const auto file = files_.find(FileOfTest(test));
  return file == files_.end() ? std::nullopt : file->second.Latest(StableHash(test));
}

std::optional<Seconds> History::LongestPass(std::string_view test) const {
  const auto file = files_.find(FileOfTest(test));
  return file == files_.end() ? std::nullopt : file->second.LongestPass(StableHash(test));
}

void History::Save(const Ledger& ledger) {
  if (!path_) return;
  Load();
  const std::uint32_t today = Today();
  for (const Ledger::Entry& entry : ledger.entries()) {
    for (const Ledger::Attempt& attempt : entry.attempts) {
      if (attempt.outcome == pb::OUTCOME_NOT_RUN) continue;
      files_[std::string(FileOfTest(entry.id))].Add(StableHash(entry.id), attempt.outcome,
                                                    attempt.duration_s, today);
    }
  }

  pb::History history;
  for (const auto& [name, tests] : files_) (*history.mutable_files())[name] = tests.Stored();
  MakeFolders(path_->parent_path());
  WriteFile(*path_, history.SerializeAsString());
}

void History::Load() {
  files_.clear();
  pb::History history;
  if (!path_ || !history.ParseFromString(ReadFile(*path_).value_or(""))) return;
  for (const auto& [name, file] : history.files()) Borrow(name, file);
}

}  // namespace torchdog
