#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "common/error.h"
#include "common/text.h"
#include "server/os/data_files.h"
#include "server/os/owned_fd.h"

namespace torchdog {
namespace {

namespace fs = std::filesystem;

bool SyncPath(const fs::path& path) {
  const OwnedFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file && fsync(file.get()) == 0;
}

bool RenameToNew(const char* from, const char* to) {
  if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return true;
  return errno == EINVAL && link(from, to) == 0;  // NFS does not know the flag.
}

}  // namespace

std::string ReadSmallText(const fs::path& path) {
  constexpr std::size_t kLargest = 1 << 20;
  const auto failure = [&](const std::string& why) {
    return UsageError(fmt::format("cannot read {}: {}", path.string(), why));
  };
  const OwnedFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw failure(ErrnoText());
  std::string bytes;
  std::array<char, 4096> buffer{};
  while (const ssize_t count = read(file.get(), buffer.data(), buffer.size())) {
    if (count < 0) throw failure(ErrnoText());
    bytes.append(buffer.data(), static_cast<std::size_t>(count));
    if (bytes.size() > kLargest) throw failure("it is larger than 1 MiB");
  }
  return DecodeText(bytes);
}

void MakeDataFolder(const fs::path& folder) {
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  if (error) {
    throw UsageError(
        fmt::format("cannot make the data folder {}: {}", folder.string(), error.message()));
  }
}

DataLock::DataLock(const fs::path& folder) {
  const fs::path path = folder / "server.lock";
  file_ = std::make_unique<OwnedFd>(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (*file_ && flock(file_->get(), LOCK_EX | LOCK_NB) == 0) return;
  if (errno == EWOULDBLOCK) {
    throw MachineError(fmt::format("another torchdog-server is using {}; stop it, or give --data",
                                   folder.string()));
  }
  const std::string why = ErrnoText();
  throw MachineError(fmt::format("cannot lock {}: {}", path.string(), why));
}

DataLock::~DataLock() = default;

DraftFile::DraftFile(fs::path destination)
    : destination_(std::move(destination)),
      // Absolute, because SQLite takes a name that begins with "file:" for a URI.
      path_(fs::absolute(destination_).string() + ".partial-XXXXXX") {
  std::error_code ignored;
  if (fs::exists(fs::symlink_status(destination_, ignored))) {
    throw UsageError(fmt::format("{} exists already; name a new file", destination_.string()));
  }
  if (!OwnedFd(mkostemp(path_.data(), O_CLOEXEC))) {
    const std::string why = ErrnoText();
    throw UsageError(fmt::format("cannot write {}: {}", destination_.string(), why));
  }
}

DraftFile::~DraftFile() { unlink(path_.c_str()); }

void DraftFile::Publish() {
  if (!SyncPath(path_) || !RenameToNew(path_.c_str(), destination_.c_str()) ||
      !SyncPath(fs::path(path_).parent_path())) {
    const std::string why = ErrnoText();
    throw MachineError(fmt::format("cannot write {}: {}", destination_.string(), why));
  }
}

}  // namespace torchdog
