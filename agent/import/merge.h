// Sorts files into the jobs that they describe, and makes one account of each job.
#pragma once

#include <vector>

#include "agent/import/account.h"

namespace torchdog::importer {

// The result does not depend on the order of `files`, and a file that is there twice counts once.
// One with no results, such as collect_env's output, lends its labels to the jobs nearest to it.
std::vector<Account> MergeJobs(std::vector<Account> files);

}  // namespace torchdog::importer
