#include "agent/standing/work_folder.h"

#include <fmt/chrono.h>
#include <re2/re2.h>

#include <algorithm>

#include "agent/journal/journal.h"
#include "agent/journal/run_folder.h"
#include "agent/standing/log.h"
#include "common/error.h"

namespace torchdog {
namespace {

Path MakeRunsFolder(const Path& parent) {
  MakeFolders(parent / "runs");
  return parent / "runs";
}

bool HasResults(const Path& path) {
  JournalReader journal(path);
  Position position = 0;
  while (const std::optional<pb::Event> event = journal.Next(position)) {
    if (event->has_attempt()) return true;
    if (event->has_incident() && event->incident().kind() != pb::Incident::KIND_INFRA) return true;
  }
  return false;
}

// A run that the server refused, or never heard of, has no results, and is not worth keeping.
bool IsUnsent(const Path& path) {
  const RunFolder folder(path);
  std::error_code ignored;
  try {
    return std::filesystem::exists(folder.Unsent(), ignored) && HasResults(folder.Journal());
  } catch (const UsageError&) {
    return std::filesystem::exists(folder.Journal(), ignored);  // What cannot be read is kept.
  }
}

}  // namespace

WorkFolder::WorkFolder(const Path& path, std::size_t keep)
    : runs_(MakeRunsFolder(path)), lock_(path / "lock"), keep_(keep) {
  if (!lock_.is_taken_by_another()) return;
  throw UsageError("another agent is using " + path.string() + "; give each its own work_dir");
}

Path WorkFolder::Begin(std::int64_t cell) {
  using std::chrono::system_clock;
  Path path;
  std::error_code ignored;
  do {
    const auto now = system_clock::now();
    const auto milliseconds = now.time_since_epoch() / std::chrono::milliseconds(1) % 1000;
    path = runs_ / fmt::format("{:%Y%m%d-%H%M%S}.{:03}-cell{}",
                               fmt::gmtime(system_clock::to_time_t(now)), milliseconds, cell);
  } while (std::filesystem::exists(path, ignored));
  MakeFolders(path);
  return current_ = path;
}

std::vector<Path> WorkFolder::Unsent() const {
  std::vector<Path> folders = Ended();
  std::erase_if(folders, std::not_fn(IsUnsent));
  return folders;
}

void WorkFolder::Prune() const {
  std::vector<Path> sent = Ended();
  std::erase_if(sent, IsUnsent);
  sent.resize(sent.size() - std::min(sent.size(), keep_));
  for (const Path& folder : sent) {
    std::error_code error;
    std::filesystem::remove_all(folder, error);
    if (error) LogWarning(fmt::format("cannot remove {}: {}", folder.string(), error.message()));
  }
}

std::vector<Path> WorkFolder::Ended() const {
  // Whatever else is here is someone else's.
  static const RE2 kOurs(R"(\d{8}-\d{6}\.\d{3}-cell\d+)");
  std::vector<Path> folders;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(runs_, ignored)) {
    const Path& path = entry.path();
    if (path != current_ && RE2::FullMatch(path.filename().string(), kOurs)) {
      folders.push_back(path);
    }
  }
  std::ranges::sort(folders);
  return folders;
}

}  // namespace torchdog
