#include "agent/journal/run_folder.h"

#include <fmt/chrono.h>

#include <set>

#include "agent/journal/journal.h"
#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

namespace fs = std::filesystem;

Path MakeFreshFolder() {
  const Path parent = "torchdog-runs";
  MakeFolders(parent);
  const std::string name = fmt::format("{:%Y%m%d-%H%M%S}", fmt::localtime(std::time(nullptr)));
  for (int copy = 1;; ++copy) {
    Path path = parent / (copy == 1 ? name : fmt::format("{}-{}", name, copy));
    std::error_code error;
    if (fs::create_directory(path, error)) return path;
    if (error && error != std::errc::file_exists) {
      throw MachineError(fmt::format("cannot create {}: {}", path.string(), error.message()));
    }
  }
}

}  // namespace

RunFolder RunFolder::Claim(const std::string& path, bool overwrite) {
  RunFolder folder(path.empty() ? MakeFreshFolder() : Path(path));
  MakeFolders(folder.path());
  for (const Path& file : {folder.Journal(), folder.Results(), folder.JUnit(), folder.Html(),
                           folder.GpuCores(), folder.Unsent(), folder.path() / "incidents"}) {
    std::error_code error;
    if (!fs::exists(file, error)) continue;
    if (!overwrite) {
      throw UsageError(fmt::format("{} already holds {}; choose another --out, or add --overwrite",
                                   path, file.filename().string()));
    }
    fs::remove_all(file, error);
    if (error) {
      throw MachineError(fmt::format("cannot remove {}: {}", file.string(), error.message()));
    }
  }
  return folder;
}

RunFolder RunFolder::Find(const Path& path) {
  std::error_code ignored;
  const bool is_journal = path.filename() == "journal.pb" && fs::is_regular_file(path, ignored);
  RunFolder folder(is_journal ? (path.has_parent_path() ? path.parent_path() : ".") : path);
  if (!fs::exists(folder.Journal(), ignored)) {
    throw UsageError(
        fmt::format("{} is not a run folder: {}", path.string(),
                    fs::exists(path, ignored) ? "it has no journal.pb" : "it does not exist"));
  }
  return folder;
}

void RunFolder::Merge(std::span<const RunFolder> parts) const {
  JournalWriter writer(Journal());
  std::set<std::string> runs;
  for (const RunFolder& part : parts) {
    bool is_new = true;
    JournalReader(part.Journal()).ForEach([&](const pb::Event& event, Position) {
      if (event.has_run_started()) is_new = runs.insert(event.run_started().id()).second;
      if (is_new) writer.Append(event);
    });
  }
  writer.Flush();
}

void RunFolder::MarkUnsent() const {
  WriteFile(Unsent(), "The server does not have all of this run. Use `torchdog upload`.\n");
}

Ledger ReadLedger(const RunFolder& folder, std::vector<std::string>& warnings) {
  Ledger ledger;
  const std::uint64_t lost =
      JournalReader(folder.Journal()).ForEach(std::bind_front(&Ledger::Apply, &ledger));
  ledger.Close();
  if (lost > 0) {
    warnings.push_back(fmt::format("{} is torn or damaged: its last {} could not be read",
                                   folder.Journal().string(), Plural(lost, "byte")));
  }
  return ledger;
}

}  // namespace torchdog
