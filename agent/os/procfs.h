// Linux's /proc. For Linux source files only. A process can vanish at any time, so every reader
// has an empty answer.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/os/process_tree.h"
#include "common/duration.h"

namespace torchdog::procfs {

std::string Read(Pid pid, std::string_view file);
std::string Read(Pid pid, Pid tid, std::string_view file);
std::string Link(Pid pid, std::string_view file);

struct Stat {
  std::string name;
  char state = '?';
  Pid parent = 0;
  Seconds cpu{0};
  Seconds reaped_cpu{0};
  Seconds started{0};  // Since boot.
  std::uint64_t resident_bytes = 0;
};
std::optional<Stat> ParseStat(std::string_view text);

// The number after `key` at the start of a line, as in "rchar: 12" or "oom_kill 3".
std::optional<std::uint64_t> Field(std::string_view text, std::string_view key, int base = 10);

std::vector<Pid> AllProcesses();
std::vector<Pid> Threads(Pid pid);  // The main thread first.
std::map<int, std::string> OpenFiles(Pid pid);
bool IsWritable(Pid pid, int fd);
bool HoldsLock(Pid pid, int fd);  // By flock or fcntl.

}  // namespace torchdog::procfs
