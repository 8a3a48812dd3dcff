#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>

#include "agent/gpu_stacks/driver_log.h"
#include "agent/gpu_stacks/kernel_log.h"

namespace torchdog::gpu_stacks {

KernelLog::KernelLog(const Path& device)
    : handle_(open(device.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
  if (handle_ < 0) {
    const std::string why = LastSystemError();
    problem_ = fmt::format(
        "cannot read the GPU driver's messages in {0}: {1}; that takes CAP_SYSLOG or "
        "kernel.dmesg_restrict=0, and in a container --device {0} --cap-add SYSLOG",
        device.string(), why);
  }
  Mark();
}

KernelLog::~KernelLog() {
  if (handle_ >= 0) close(handle_);
}

void KernelLog::Mark() {
  if (handle_ >= 0) lseek(handle_, 0, SEEK_END);
  since_mark_.clear();
}

void KernelLog::AddTo(pb::Snapshot& snapshot) {
  if (handle_ < 0) return snapshot.add_gaps(problem_);
  // A fault storm can write faster than this reads.
  constexpr int kMostRecords = 10'000;
  std::array<char, 8192> record{};
  for (int i = 0; i < kMostRecords; ++i) {
    const ssize_t size = read(handle_, record.data(), record.size());
    // The ring has overwritten some records, and the next read gives the oldest that is left.
    if (size < 0 && errno == EPIPE) continue;
    if (size <= 0) break;
    since_mark_.append(record.data(), static_cast<std::size_t>(size));
  }
  const std::vector<pb::DriverMessage> messages = ParseDriverLog(since_mark_);
  snapshot.mutable_driver_log()->Assign(messages.begin(), messages.end());
}

}  // namespace torchdog::gpu_stacks
