// What a server says of its runs and runners, as text.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "common/display/style.h"
#include "common/duration.h"
#include "proto/api.pb.h"

namespace torchdog {

std::string FormatMatrix(const pb::SubmitRequest& request, const Style& style);
// Its cells, its incidents, and a line that sums it up.
std::string FormatRun(const pb::Run& run, const Style& style);
// `now` is in seconds since 1970.
std::string FormatRuns(const pb::RunList& list, std::int64_t now, const Style& style);
std::string FormatRunners(const pb::RunnerList& list, std::int64_t now, const Style& style);

// Tells what has changed in a run that is looked at again and again.
class RunNews {
 public:
  // Whole lines, or nothing.
  std::string Update(const pb::Run& run, Seconds now, const Style& style);

 private:
  std::map<std::int64_t, std::string> told_;  // By cell.
  std::string counts_;
  Seconds next_counts_{0};
};

}  // namespace torchdog
