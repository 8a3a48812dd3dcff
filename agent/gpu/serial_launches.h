// Makes a process wait for each kernel that it launches, and log its name, so that the last name is
// the culprit's. That names a kernel where there is no GPU debugger.
#pragma once

#include <string>
#include <vector>

#include "agent/os/process_tree.h"
#include "agent/os/system.h"
#include "proto/environment.pb.h"

namespace torchdog {

class SerialLaunches {
 public:
  explicit SerialLaunches(pb::Vendor vendor) : vendor_(vendor) {}

  std::vector<std::string> Variables() const;
  // Of that process if it launched any, else of the last one that did. CUDA has no such log.
  std::string LastKernel(Pid pid) const;

 private:
  pb::Vendor vendor_;
  ScratchFolder logs_;
};

}  // namespace torchdog
