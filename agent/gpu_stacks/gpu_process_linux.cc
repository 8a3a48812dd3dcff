#include <fcntl.h>
#include <fmt/core.h>
#include <re2/re2.h>
#include <sys/stat.h>

#include <algorithm>
#include <csignal>

#include "agent/gpu_stacks/gpu_process.h"
#include "agent/os/procfs.h"
#include "agent/os/system.h"
#include "agent/os/unique_fd.h"
#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

std::string WithoutDeleted(std::string_view path) {
  constexpr std::string_view kMark = " (deleted)";
  if (path.ends_with(kMark)) path.remove_suffix(kMark.size());
  return std::string(path);
}

// A wheel can add a hash to a library's name.
Path MappedLibrary(std::string_view maps, std::string_view stem) {
  for (const std::string_view line : Lines(maps)) {
    const std::string_view name = Basename(line);
    if (line.find('/') == std::string_view::npos || !name.starts_with(stem)) continue;
    const std::string_view rest = name.substr(stem.size());
    if (rest.starts_with(".so") || rest.starts_with('-')) {
      return WithoutDeleted(line.substr(line.find('/')));
    }
  }
  return {};
}

}  // namespace

bool HasGpuOpen(Pid pid) {
  return std::ranges::any_of(procfs::OpenFiles(pid), [](const auto& file) {
    return file.second == "/dev/kfd" || file.second.starts_with("/dev/nvidia");
  });
}

GpuProcess::GpuProcess(Pid pid) : pid_(pid), variables_(procfs::Read(pid, "environ")) {
  const std::string maps = procfs::Read(pid, "maps");
  readable_ = !maps.empty();
  has_debug_agent_ = !MappedLibrary(maps, "librocm-debug-agent").empty();
  // HSA first: that is the library that rocgdb has to match.
  for (const std::string_view stem : {"libhsa-runtime64", "libamdhip64", "libcuda"}) {
    runtime_ = MappedLibrary(maps, stem);
    if (runtime_.empty()) continue;
    vendor_ = stem == "libcuda" ? pb::VENDOR_NVIDIA : pb::VENDOR_AMD;
    break;
  }
}

std::string GpuProcess::Variable(const std::string& name) const {
  for (const std::string_view variable : Split(variables_, '\0')) {
    if (variable.starts_with(name + "=")) return std::string(variable.substr(name.size() + 1));
  }
  return "";
}

Path GpuProcess::Expand(std::string pattern) const {
  RE2::GlobalReplace(&pattern, "%p", std::to_string(pid_));
  RE2::GlobalReplace(&pattern, "%h", HostName());
  // Without links, as the process's open files are named.
  const Path path = Path(procfs::Link(pid_, "cwd")) / pattern;
  std::error_code error;
  const Path real = std::filesystem::weakly_canonical(path, error);
  return error ? path : real;
}

std::map<int, std::string> GpuProcess::OpenFiles() const {
  std::map<int, std::string> files = procfs::OpenFiles(pid_);
  for (auto& [fd, path] : files) path = WithoutDeleted(path);
  return files;
}

std::string GpuProcess::LatestOutput() const {
  constexpr std::uint64_t kTailBytes = 64 << 10;
  std::string output;
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    const Path path = fmt::format("/proc/{}/fd/{}", pid_, fd);
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored)) continue;
    if (const std::optional<File> file = File::OpenToRead(path)) {
      output += file->ReadAt(std::max(file->Size(), kTailBytes) - kTailBytes, kTailBytes) + "\n";
    }
  }
  return output;
}

bool GpuProcess::Poke(int pipe, std::size_t size) const {
  // By its descriptor, because another process may have taken the pipe's name since.
  const std::string path = fmt::format("/proc/{}/fd/{}", pid_, pipe);
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 || !S_ISFIFO(status.st_mode)) return false;
  const UniqueFd end(open(path.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  const std::string bytes(size, '1');
  return end && write(end.get(), bytes.data(), bytes.size()) > 0;
}

bool GpuProcess::HandlesQuit() const {
  const auto handled = procfs::Field(procfs::Read(pid_, "status"), "SigCgt:", 16);
  return (handled.value_or(0) & (1U << (SIGQUIT - 1U))) != 0;
}

void GpuProcess::Quit() const { kill(static_cast<pid_t>(pid_), SIGQUIT); }

bool GpuProcess::IsStopped() const {
  const auto stat = procfs::ParseStat(procfs::Read(pid_, "stat"));
  return stat && stat->state == 'T';
}

void GpuProcess::Resume() const { kill(static_cast<pid_t>(pid_), SIGCONT); }

}  // namespace torchdog::gpu_stacks
