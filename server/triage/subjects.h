// Gathers, for a signature, the runs that had it and the runs that could have had it and did not.
#pragma once

#include <vector>

#include "server/store/names.h"
#include "server/triage/archive.h"

namespace torchdog {

// In one test, however its id was spelt. The test 0 stands for the incidents outside any test.
Subject ReadSubject(Archive& archive, NameId signature, NameId test);

// For the 100 tests that have had it latest, and for the incidents outside any.
std::vector<Subject> ReadSubjects(Archive& archive, NameId signature);

}  // namespace torchdog
