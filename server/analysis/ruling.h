// Whether one failure of a run is news.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "server/analysis/diagnosis.h"

namespace torchdog {

struct Failure {
  const Setting* setting = nullptr;
  std::string kind;  // As a problem's.
  std::string family;
  std::string reason;      // The incident's.
  std::string quarantine;  // The reason of the entry that covers it.
  bool recovered = false;
};

// The runs that were named as the baseline. With none, any that is no newer than the failure's.
struct Baseline {
  std::set<std::int64_t> runs;
  std::vector<const Variant*> variants;  // Of their cells.
  std::set<std::int64_t> kin;  // With them, the runs whose keys differ only in their numbers.
};

struct Ruling {
  pb::Finding::Verdict verdict;
  std::string reason;
};

// `subject` is the failure's signature in its test, in every run. `separation` is its problem's.
Ruling Rule(const Failure& failure, const Subject& subject, const Separation& separation,
            const Baseline& baseline, const Factors& factors);

}  // namespace torchdog
