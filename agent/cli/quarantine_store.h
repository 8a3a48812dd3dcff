// The quarantine that a command works on: a file, or a server's.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "agent/cli/remote.h"
#include "common/quarantine/entry.h"

namespace torchdog {

// Every function throws UsageError or MachineError.
class QuarantineStore {
 public:
  // A file that does not exist is taken to be empty if `may_create`.
  static std::unique_ptr<QuarantineStore> Open(const Arguments& arguments, Remote& remote,
                                               bool may_create);
  virtual ~QuarantineStore() = default;

  // A file's entries are judged by these run folders, or with none by this machine's history.
  virtual pb::QuarantineList List(std::span<const std::string> runs) = 0;
  virtual pb::QuarantineChange Add(std::vector<quarantine::Entry> entries) = 0;
  virtual void Release(std::span<const quarantine::Entry> entries) = 0;
};

}  // namespace torchdog
