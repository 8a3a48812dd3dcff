// The lines of PyTorch's run_test.py, which starts a pytest for each file and retries failures.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "agent/import/account.h"
#include "agent/import/timeline.h"

namespace torchdog::importer {

class RunTestReader {
 public:
  RunTestReader(Account& account, Timeline& timeline) : account_(account), timeline_(timeline) {}

  // Returns whether the line was one of its own.
  bool Read(std::string_view line);

 private:
  bool ReadFileLine(std::string_view line);
  void ReadListing(std::string_view ids);
  void Convict(const std::string& id);
  void Excuse(const std::string& id);

  Account& account_;
  Timeline& timeline_;
  bool after_success_ = false;  // The list that follows is of tests whose outcomes are not given.
};

}  // namespace torchdog::importer
