// The lines in which pytest, xdist and unittest name a test or give its result.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proto/journal.pb.h"

namespace torchdog::importer {

struct Result {
  pb::Outcome outcome = pb::OUTCOME_UNSPECIFIED;  // Unspecified for a subtest that did not fail.
  bool rerun = false;
  bool subtest = false;
  bool last = false;    // Progress is at 100%.
  bool certain = true;  // Otherwise it could be the test's own output.
  float duration_s = 0;
  std::string message;
};

struct TestLine {
  std::string id;
  std::optional<Result> result;  // Nothing while it runs.
  std::string worker;            // xdist's: "gw0".
  bool bare = false;             // Nothing follows the id.
};

// "a.py::test_x PASSED [0.1s] [ 2%]", or "[gw0] [ 2%] PASSED a.py::test_x".
std::optional<TestLine> ParsePytestLine(std::string_view line);
// "FAILED [0.1s] a.py::test_x - AssertionError: no"
std::optional<TestLine> ParseSummaryLine(std::string_view line);
// "test_x (__main__.TestA) ... ok". `script` is the file that __main__ stands for, if known.
std::optional<TestLine> ParseUnittestLine(std::string_view line, std::string_view script);
// A result that the test's own output has parted from its name.
std::optional<Result> ParsePytestResult(std::string_view line);
std::optional<Result> ParseUnittestResult(std::string_view line);
// "resnet50    FAIL:     accuracy=fail_accuracy, expected=pass". The id is the model's name.
std::optional<TestLine> ParseModelLine(std::string_view line);

// "= 1 failed, 2 passed in 3.10s =", or "Ran 3 tests in 0.1s".
struct Totals {
  std::size_t tests = 0;
  std::size_t failures = 0;
};
std::optional<Totals> ParseTotals(std::string_view line);

// The words of "==== FAILURES ====" for '=', or nothing.
std::string_view BannerText(std::string_view line, char rule);

}  // namespace torchdog::importer
