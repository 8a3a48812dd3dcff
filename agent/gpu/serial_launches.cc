#include "agent/gpu/serial_launches.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "common/kernel_name.h"

namespace torchdog {
namespace {

constexpr std::uint64_t kTailBytes = 8 << 20;
// Everything but the API calls, which would be most of the log. HIP reads it only in decimal.
constexpr int kLogMask = 0x7FFFFFFE;

std::string LastKernelIn(const Path& path) {
  const std::optional<File> log = File::OpenToRead(path);
  if (!log) return "";
  const std::uint64_t tail = std::min(log->Size(), kTailBytes);
  return LastLaunchedKernel(log->ReadAt(log->Size() - tail, tail));
}

}  // namespace

std::vector<std::string> SerialLaunches::Variables() const {
  if (vendor_ != pb::VENDOR_AMD) return {"CUDA_LAUNCH_BLOCKING=1"};
  return {"AMD_SERIALIZE_KERNEL=3", "AMD_SERIALIZE_COPY=3", "AMD_LOG_LEVEL=3",
          fmt::format("AMD_LOG_MASK={}", kLogMask),
          "AMD_LOG_LEVEL_FILE=" + (logs_.path() / "log").string()};
}

std::string SerialLaunches::LastKernel(Pid pid) const {
  std::string kernel = LastKernelIn(logs_.path() / fmt::format("log_{}", pid));
  std::multimap<std::filesystem::file_time_type, Path, std::greater<>> newest_first;
  std::error_code ignored;
  for (const auto& log : std::filesystem::directory_iterator(logs_.path(), ignored)) {
    newest_first.emplace(log.last_write_time(ignored), log);
  }
  for (const auto& [time, log] : newest_first) {
    if (kernel.empty()) kernel = LastKernelIn(log);
  }
  return kernel;
}

}  // namespace torchdog
