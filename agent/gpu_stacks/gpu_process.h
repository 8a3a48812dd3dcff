// What a live process shows of its use of a GPU, and the ways to make it tell more.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agent/os/file.h"
#include "agent/os/process_tree.h"
#include "proto/environment.pb.h"

namespace torchdog::gpu_stacks {

// This alone cannot block, so the supervisor may ask it.
bool HasGpuOpen(Pid pid);

class GpuProcess {
 public:
  // Reads the process's memory map, which can block on a process that is stuck in a driver.
  explicit GpuProcess(Pid pid);

  Pid pid() const { return pid_; }
  // Unspecified if it has no GPU runtime.
  pb::Vendor vendor() const { return vendor_; }
  const Path& runtime() const { return runtime_; }
  bool readable() const { return readable_; }
  bool has_debug_agent() const { return has_debug_agent_; }

  // As it was when the process started. Empty if it was not set.
  std::string Variable(const std::string& name) const;
  // With its pid for %p and the host's name for %h, and from its own directory.
  Path Expand(std::string pattern) const;

  // By descriptor. A file that has been deleted has the name that it had.
  std::map<int, std::string> OpenFiles() const;
  // The end of what it has written to its standard streams, where they are files, as under pytest.
  std::string LatestOutput() const;
  // Writes up to `size` bytes to a pipe that it reads, without blocking. False if that fails.
  bool Poke(int pipe, std::size_t size) const;

  bool HandlesQuit() const;
  void Quit() const;  // SIGQUIT
  bool IsStopped() const;
  void Resume() const;

 private:
  Pid pid_;
  pb::Vendor vendor_ = pb::VENDOR_UNSPECIFIED;
  Path runtime_;
  bool readable_ = false;
  bool has_debug_agent_ = false;
  std::string variables_;
};

}  // namespace torchdog::gpu_stacks
