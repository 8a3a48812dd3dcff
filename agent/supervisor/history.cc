#include "agent/supervisor/history.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/os/system.h"
#include "common/text.h"
#include "proto/history.pb.h"

namespace torchdog {
namespace {

constexpr std::uint32_t kDaysRemembered = 30;

std::uint32_t Today() {
  const auto days = std::chrono::floor<std::chrono::days>(std::chrono::system_clock::now());
  return static_cast<std::uint32_t>(days.time_since_epoch().count());
}

bool IsPass(pb::Outcome outcome) {
  return outcome == pb::OUTCOME_PASSED || outcome == pb::OUTCOME_XPASSED;
}

}  // namespace

History::History(const std::string& rootdir, const std::map<std::string, std::string>& labels) {
  std::uint64_t key = StableHash(rootdir);
  for (const char* label : {"arch", "os", "config"}) {
    key = CombineHash(key, StableHash(labels.contains(label) ? labels.at(label) : ""));
  }
  if (const auto cache = CacheFolder()) path_ = *cache / "history" / fmt::format("{:016x}.pb", key);
  Load();
}

std::optional<Seconds> History::FileEstimate(const std::string& file) const {
  const auto found = files_.find(file);
  if (found == files_.end()) return std::nullopt;
  Seconds sum{0};
  for (const auto& [hash, test] : found->second) sum += Seconds(test.duration_s);
  return sum;
}

const History::Test* History::Find(std::string_view test) const {
  const auto file = files_.find(FileOfTest(test));
  if (file == files_.end()) return nullptr;
  const auto found = file->second.find(StableHash(test));
  return found == file->second.end() ? nullptr : &found->second;
}

std::optional<Seconds> History::Estimate(std::string_view test) const {
  const Test* found = Find(test);
  return found != nullptr ? std::optional(Seconds(found->duration_s)) : std::nullopt;
}

std::optional<Seconds> History::LongestPass(std::string_view test) const {
  const Test* found = Find(test);
  if (found == nullptr || found->longest_pass_s < 0) return std::nullopt;
  return Seconds(found->longest_pass_s);
}

void History::Save(const Ledger& ledger) {
  if (!path_) return;
  Load();
  const std::uint32_t today = Today();
  for (const Ledger::Entry& entry : ledger.entries()) {
    for (const Ledger::Attempt& attempt : entry.attempts) {
      if (attempt.outcome == pb::OUTCOME_NOT_RUN) continue;
      Test& test = files_[std::string(FileOfTest(entry.id))][StableHash(entry.id)];
      test.duration_s = attempt.duration_s;
      // An old record is renewed before it expires, so a test that runs nightly always has one.
      const bool aging = test.longest_pass_day + (kDaysRemembered / 2) < today;
      if (IsPass(attempt.outcome) && (aging || attempt.duration_s >= test.longest_pass_s)) {
        test.longest_pass_s = std::max(attempt.duration_s, aging ? test.longest_pass_s / 2 : 0);
        test.longest_pass_day = today;
      }
    }
  }

  pb::History history;
  for (const auto& [name, tests] : files_) {
    pb::FileHistory& file = (*history.mutable_files())[name];
    for (const auto& [hash, test] : tests) {
      file.add_test_hashes(hash);
      file.add_durations_s(test.duration_s);
      file.add_longest_passes_s(test.longest_pass_s);
      file.add_longest_pass_days(test.longest_pass_day);
    }
  }
  MakeFolders(path_->parent_path());
  WriteFile(*path_, history.SerializeAsString());
}

void History::Load() {
  files_.clear();
  pb::History history;
  if (!path_ || !history.ParseFromString(ReadFile(*path_).value_or(""))) return;
  const std::uint32_t oldest = Today() - kDaysRemembered;
  for (const auto& [name, file] : history.files()) {
    const int count = std::min({file.test_hashes_size(), file.durations_s_size(),
                                file.longest_passes_s_size(), file.longest_pass_days_size()});
    auto& tests = files_[name];
    for (int i = 0; i < count; ++i) {
      const std::uint32_t day = file.longest_pass_days(i);
      tests[file.test_hashes(i)] = {file.durations_s(i),
                                    day < oldest ? -1 : file.longest_passes_s(i), day};
    }
  }
}

}  // namespace torchdog
