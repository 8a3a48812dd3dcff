// Changes to the world that last for one test.
#pragma once

#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "agent/os/file.h"
#include "agent/os/system.h"

namespace torchdog {

class ScopedFolder {
 public:
  ScopedFolder() { MakeFolders(path_); }
  ScopedFolder(const ScopedFolder&) = delete;
  ScopedFolder& operator=(const ScopedFolder&) = delete;
  ~ScopedFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const Path& path() const { return path_; }

 private:
  Path path_ = std::filesystem::temp_directory_path() / ("torchdog-test-" + RandomToken());
};

class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::optional<std::string>& value)
      : name_(std::move(name)), before_(GetVariable(name_)) {
    Set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { Set(before_); }

 private:
  void Set(const std::optional<std::string>& value) {
    value ? setenv(name_.c_str(), value->c_str(), 1) : unsetenv(name_.c_str());
  }

  std::string name_;
  std::optional<std::string> before_;
};

}  // namespace torchdog
