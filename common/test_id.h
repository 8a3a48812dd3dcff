// pytest's node ids, such as "test/test_nn.py::TestNN::test_conv[a::b]".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace torchdog {

// A file or a test, by its number in the journal.
using EntryId = std::uint32_t;
using WorkerId = std::uint32_t;

std::string_view FileOfTest(std::string_view id);   // "test/test_nn.py"
std::string_view ClassOfTest(std::string_view id);  // "TestNN", or empty
std::string_view NameOfTest(std::string_view id);   // "test_conv[a::b]"

// What stays the same wherever PyTorch is checked out and pytest is started: the id with `/`, and
// without the folders up to the first "test/". "pytorch\test\nn\test_a.py::x" is "nn/test_a.py::x".
std::string TestIdentity(std::string_view id);

// `*` stands for any text and `?` for one character. Brackets are literal, since ids contain them.
// The pattern may leave out leading folders: "test_nn.py" matches "test/test_nn.py".
bool MatchesPattern(std::string_view pattern, std::string_view id);

}  // namespace torchdog
