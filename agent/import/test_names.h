// One id for a test, however a tool spells it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace torchdog::importer {

// Stands for the file of a test whose spelling does not give it.
inline constexpr std::string_view kUnknownFile = "__main__";

// "..\pytorch\test\test_nn.py::TestNN::test_x" is "test_nn.py::TestNN::test_x".
std::string IdOfNode(std::string_view node);
// From "test_x" and what unittest puts in brackets after it: "test_nn.TestNN[.test_x]". `script` is
// the file that __main__ stands for, if that is known.
std::string IdOfUnittest(std::string_view name, std::string_view scope, std::string_view script);
// From a testcase's attributes. `file` may be empty.
std::string IdOfJUnit(std::string_view classname, std::string_view name, std::string_view file);

// "TestNN.test_x", as pytest heads a test's traceback.
std::string HeadlineOf(std::string_view id);
std::string IdOfHeadline(std::string_view headline, std::string_view file);

bool IsFileId(std::string_view id);
// Named as pytest expects a file of tests to be.
bool IsTestFile(std::string_view path);

}  // namespace torchdog::importer
