// What one file's list of tests tells about another's: whole ids, and which test comes next.
#pragma once

#include <span>
#include <vector>

#include "agent/import/account.h"

namespace torchdog::importer {

// Gives a test that one file names in part, or under other folders, the id that another gives it.
void CompleteIds(std::span<Account> files);

// Where the evidence names no test, guesses the one that follows `after_test` in the most of
// `files` and `witnesses`. Where a stack names only a function, finds its test in the same way.
void GuessTests(std::span<Account> files, std::span<const Account> witnesses);

}  // namespace torchdog::importer
