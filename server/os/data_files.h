// The files that the server reads and keeps, apart from what SQLite does with them.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

namespace torchdog {

class OwnedFd;

// A config, a certificate or a key, as UTF-8. Throws UsageError.
std::string ReadSmallText(const std::filesystem::path& path);

// If it is missing it is made, for its owner alone. Throws UsageError.
void MakeDataFolder(const std::filesystem::path& folder);

// Keeps other servers out of a data folder, until it is destroyed or the process dies.
class DataLock {
 public:
  // Throws MachineError.
  explicit DataLock(const std::filesystem::path& folder);
  ~DataLock();

 private:
  std::unique_ptr<OwnedFd> file_;
};

// An empty file under a temporary name. It is removed unless it is published.
class DraftFile {
 public:
  // Throws UsageError if `destination` exists, or its folder takes no file.
  explicit DraftFile(std::filesystem::path destination);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  const std::string& path() const { return path_; }
  // Returns once it is on the disk under its real name. It never replaces another file. Throws
  // MachineError.
  void Publish();

 private:
  std::filesystem::path destination_;
  std::string path_;
};

}  // namespace torchdog
