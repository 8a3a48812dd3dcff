#include <algorithm>
#include <set>
#include <thread>

#include "agent/capture/awaited_files.h"
#include "agent/os/file.h"
#include "agent/os/procfs.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr Seconds kWindow{0.3};
constexpr double kBusyShare = 0.1;
constexpr int kMostHolders = 8;

struct Usage {
  Seconds cpu{0};
  std::set<Pid> active;  // Running, or waiting for a CPU or a disk.
};

Usage UsageOfTree(Pid root) {
  std::vector<Pid> pids = Descendants(root);
  pids.push_back(root);
  Usage usage;
  for (const Pid pid : pids) {
    const auto stat = procfs::ParseStat(procfs::Read(pid, "stat"));
    if (!stat || pid == OwnPid()) continue;
    usage.cpu += stat->cpu + stat->reaped_cpu;
    if (stat->state == 'R' || stat->state == 'D') usage.active.insert(pid);
  }
  return usage;
}

bool Worked(const Usage& before, const Usage& after) {
  return after.cpu - before.cpu >= kBusyShare * kWindow ||
         std::ranges::any_of(after.active, [&](Pid pid) { return before.active.contains(pid); });
}

void AddFile(const std::string& name, FileUse use, pb::Thread& thread) {
  namespace fs = std::filesystem;
  std::error_code error;
  const Path path = fs::weakly_canonical(name, error);
  const fs::file_status status = fs::status(path, error);
  const bool is_lock_folder = fs::is_directory(status) && name.ends_with("lock");
  if (name.starts_with("/proc/") || name.starts_with("/sys/") ||
      (fs::exists(status) && !fs::is_regular_file(status) && !is_lock_folder)) {
    return;
  }
  pb::AwaitedFile& file = *thread.add_awaited_files();
  file.set_path(ValidUtf8(path.empty() ? name : path.string()));
  file.set_exists(fs::exists(status));
  file.set_lock(file.exists() && (use.locked || !use.opened));
}

using Waiters = std::multimap<std::string, std::pair<Pid, pb::AwaitedFile*>>;

void FindHolders(const Waiters& waiters) {
  std::vector<std::pair<pb::AwaitedFile::Holder*, Usage>> holders;
  for (const Pid pid : procfs::AllProcesses()) {
    std::set<std::string> open;
    for (const auto& [fd, name] : procfs::OpenFiles(pid)) open.insert(ValidUtf8(name));
    for (const auto& [path, waiter] : waiters) {
      const auto& [waiting_pid, file] = waiter;
      if (pid == waiting_pid || !open.contains(path) || file->holders_size() == kMostHolders) {
        continue;
      }
      pb::AwaitedFile::Holder& holder = *file->add_holders();
      holder.set_pid(pid);
      holder.set_command(OneLine(Trim(procfs::Read(pid, "comm"))));
      holders.emplace_back(&holder, UsageOfTree(pid));
    }
  }
  if (!holders.empty()) std::this_thread::sleep_for(kWindow);
  for (auto& [holder, before] : holders) {
    holder->set_working(Worked(before, UsageOfTree(holder->pid())));
  }
}

}  // namespace

void DescribeAwaitedFiles(const std::map<Pid, Trace>& traces, pb::Snapshot& snapshot) {
  Waiters waiters;
  for (pb::Process& process : *snapshot.mutable_processes()) {
    for (pb::Thread& thread : *process.mutable_threads()) {
      if (thread.wait().kind() == pb::Wait::KIND_FILE_LOCK && !thread.wait().files().empty()) {
        AddFile(thread.wait().files(0), {.locked = true}, thread);
      } else if (const auto trace = traces.find(thread.tid()); trace != traces.end()) {
        for (const auto& [name, use] : trace->second.files) AddFile(name, use, thread);
      }
      for (pb::AwaitedFile& file : *thread.mutable_awaited_files()) {
        if (file.exists()) waiters.emplace(file.path(), std::pair(process.pid(), &file));
      }
    }
  }
  if (!waiters.empty()) FindHolders(waiters);
}

}  // namespace torchdog
