#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "agent/os/file.h"
#include "agent/os/procfs.h"
#include "common/text.h"

namespace torchdog::procfs {
namespace {

std::vector<Pid> NumberedEntries(const Path& folder) {
  std::vector<Pid> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (const auto number = ParseUnsigned(Basename(entry->path().native()))) {
      numbers.push_back(static_cast<Pid>(*number));
    }
  }
  return numbers;
}

}  // namespace

std::string Read(Pid pid, std::string_view file) {
  return ReadFile(fmt::format("/proc/{}/{}", pid, file)).value_or("");
}

std::string Read(Pid pid, Pid tid, std::string_view file) {
  return Read(pid, fmt::format("task/{}/{}", tid, file));
}

std::string Link(Pid pid, std::string_view file) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/{}", pid, file), ignored);
}

std::optional<Stat> ParseStat(std::string_view text) {
  // The name is in brackets, and may contain brackets and spaces itself.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(") ");
  if (close == std::string_view::npos || open > close) return std::nullopt;
  const std::vector<std::string_view> fields = Split(text.substr(close + 2), ' ');
  if (fields.size() < 22 || fields[0].empty()) return std::nullopt;

  // Numbered as in proc(5).
  const auto number = [&](std::size_t field) {
    return ParseUnsigned(fields[field - 3]).value_or(0);
  };
  const auto time = [&](std::size_t field) {
    return Seconds(static_cast<double>(number(field)) / static_cast<double>(sysconf(_SC_CLK_TCK)));
  };
  return Stat{.name = std::string(text.substr(open + 1, close - open - 1)),
              .state = fields[0][0],
              .parent = static_cast<Pid>(number(4)),
              .cpu = time(14) + time(15),
              .reaped_cpu = time(16) + time(17),
              .started = time(22),
              .resident_bytes = number(24) * static_cast<std::uint64_t>(getpagesize())};
}

std::optional<std::uint64_t> Field(std::string_view text, std::string_view key, int base) {
  for (const std::string_view line : Lines(text)) {
    if (line.starts_with(key)) return ParseUnsigned(Trim(line.substr(key.size())), base);
  }
  return std::nullopt;
}

std::vector<Pid> AllProcesses() { return NumberedEntries("/proc"); }

std::vector<Pid> Threads(Pid pid) {
  std::vector<Pid> threads = NumberedEntries(fmt::format("/proc/{}/task", pid));
  std::ranges::stable_partition(threads, [&](Pid tid) { return tid == pid; });
  return threads;
}

std::map<int, std::string> OpenFiles(Pid pid) {
  std::map<int, std::string> files;
  for (const Pid fd : NumberedEntries(fmt::format("/proc/{}/fd", pid))) {
    files[static_cast<int>(fd)] = Link(pid, fmt::format("fd/{}", fd));
  }
  return files;
}

bool IsWritable(Pid pid, int fd) {
  const auto flags = Field(Read(pid, fmt::format("fdinfo/{}", fd)), "flags:", 8);
  return (flags.value_or(O_RDONLY) & O_ACCMODE) != O_RDONLY;
}

bool HoldsLock(Pid pid, int fd) {
  return Read(pid, fmt::format("fdinfo/{}", fd)).find("\nlock:") != std::string::npos;
}

}  // namespace torchdog::procfs
