// What the runs of a problem's tests say about when and where it occurs. This does no I/O.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/labels.h"

namespace torchdog {

// What a session ran with.
struct Setting {
  // torch's version names its ROCm, which would make the two look alike, so that part is dropped.
  Setting(Labels labels, const std::string& runner, const Labels& packages);

  std::string rocm;
  std::string rocm_order;
  Labels line;     // The rest of its variant.
  Labels factors;  // Its labels, with the runner, and its packages.
};

// One test in one cell: it had the problem, or it passed. Anything else is no evidence.
struct Observation {
  std::uint32_t test;
  const Setting* setting;
  bool bad;
};

struct Onset {
  std::optional<std::string> last_good_rocm;
  std::optional<std::string> first_bad_rocm;
};

// The earliest ROCm with the problem, and the latest before it at which a test that has the problem
// passed, in a variant where it has it.
Onset FindOnset(std::span<const Observation> observations);

// The factors in which the nearest good runs differ from all the bad ones of their test. Factors
// that the runs cannot tell apart are all named. There are none if a pass differs in nothing.
std::vector<std::string> FindSeparators(std::span<const Observation> observations);

}  // namespace torchdog
