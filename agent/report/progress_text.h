// How far a run has got, as text.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/display/style.h"
#include "common/duration.h"
#include "common/ledger.h"

namespace torchdog {

struct RunStatus {
  struct Running {
    std::string what;
    Seconds elapsed;
  };

  Seconds elapsed{0};
  std::optional<Seconds> remaining;
  std::map<pb::Outcome, std::size_t> counts;  // `not_run` is what is still to come.
  std::size_t files_to_import = 0;            // Their tests are not counted yet.
  std::vector<Running> running;
};

// With the counts filled in.
RunStatus StatusOf(const Ledger& ledger, Seconds elapsed);

// A bar, then a line for each running test. None is wider than `width`.
std::vector<std::string> ProgressBar(const RunStatus& status, std::size_t width,
                                     const Style& style);

// The same in one line, for a log.
std::string ProgressLine(const RunStatus& status, const Style& style);

}  // namespace torchdog
