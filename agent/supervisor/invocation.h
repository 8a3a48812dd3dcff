// The command lines that run a suite, and that run one of its tests again.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "agent/os/file.h"

namespace torchdog {

struct Invocation {
  Path python;
  std::vector<std::string> args;         // The user's, for pytest.
  std::vector<std::string> positionals;  // Those of them that pytest took for paths or ids.
  Path directory;
  Path rootdir;

  std::vector<std::string> Worker() const;
  // As PyTorch's run_test.py does it: the file runs as a script, and calls pytest itself.
  std::vector<std::string> ScriptWorker(const Path& file) const;

  // For a person's shell. `test` is a node id, and `file` the path of its file.
  std::string Repro(const Path& file, std::string_view test, bool as_script) const;
};

}  // namespace torchdog
