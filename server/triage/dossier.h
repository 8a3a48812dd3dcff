// All that is known of one problem.
#pragma once

#include <vector>

#include "server/analysis/diagnosis.h"
#include "server/store/names.h"
#include "server/triage/archive.h"

namespace torchdog {

// The diagnosis points into the subjects, so it stays where it is made.
struct Dossier {
  Dossier(Archive& archive, NameId signature);
  Dossier(const Dossier&) = delete;
  Dossier& operator=(const Dossier&) = delete;

  // One session that had it.
  struct Sighting {
    const Setting* setting;
    std::uint32_t tests;
    double lost_s;
  };

  std::vector<Sighting> sightings;
  std::vector<Subject> subjects;
  Diagnosis diagnosis;
};

}  // namespace torchdog
