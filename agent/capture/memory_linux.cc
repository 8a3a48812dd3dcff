#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>

#include "agent/capture/memory.h"
#include "agent/os/unique_fd.h"

namespace torchdog {

bool ProcessMemory::Read(Address address, std::span<char> into) {
  while (!into.empty()) {
    const std::size_t offset = address % sizeof(Page);
    const Page* page = Load(address - offset);
    if (page == nullptr) return false;
    const std::size_t size = std::min(into.size(), sizeof(Page) - offset);
    std::copy_n(page->data() + offset, size, into.data());
    into = into.subspan(size);
    address += size;
  }
  return true;
}

const ProcessMemory::Page* ProcessMemory::Load(Address start) {
  constexpr std::size_t kMostPages = 1024;
  if (pages_.size() >= kMostPages) Forget();
  const auto [entry, is_new] = pages_.try_emplace(start);
  if (is_new && start != 0) {
    auto page = std::make_unique_for_overwrite<Page>();
    const iovec local = {page->data(), page->size()};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): never dereferenced here.
    const iovec remote = {reinterpret_cast<void*>(start), page->size()};
    ssize_t size = process_vm_readv(static_cast<pid_t>(pid_), &local, 1, &remote, 1, 0);
    if (size < 0 && (errno == EPERM || errno == ENOSYS)) {
      // A seccomp profile that refuses the call cannot refuse the file.
      const UniqueFd file(open(fmt::format("/proc/{}/mem", pid_).c_str(), O_RDONLY | O_CLOEXEC));
      denied_ = !file;
      size = pread(file.get(), page->data(), page->size(), static_cast<off_t>(start));
    }
    if (size > 0) entry->second = std::move(page);
  }
  return entry->second.get();
}

}  // namespace torchdog
