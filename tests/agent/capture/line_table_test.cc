#include "agent/capture/line_table.h"

#include <gtest/gtest.h>

#include <map>
#include <string>

namespace torchdog {
namespace {

// The co_linetable of this function, with the lines that co_lines() gives for it:
//
//   def f(x):
//       a = g(x)
//
//       b = h(a,
//             k(x))
//       (300 empty lines)
//       for i in b:
//           a += i
//       return a
struct LineSample {
  int minor;
  std::string hex;
  std::int64_t instructions;
  std::map<std::int64_t, std::int64_t> offsets;  // From each of these instructions on.
};

std::vector<LineSample> LineSamples() {
  return {
      {10,
       "08010402060104ff007f007f08300a010401",
       22,
       {{0, 1}, {4, 3}, {6, 4}, {9, 3}, {11, 305}, {15, 306}, {20, 307}}},
      {14,
       "8000dc080988218b048041e408098821dc0a0b88418b24f3030109108041f35c09000e0f8801d808098d06"
       "8a01f103000e0fe00b0c8048",
       52,
       {{0, 0}, {1, 1}, {12, 3}, {18, 4}, {28, 3}, {33, 305}, {38, 306}, {48, 305}, {50, 307}}}};
}

// Not a string, whose final zero would hide a read past the end from the sanitizer.
std::vector<char> FromHex(const std::string& hex) {
  std::vector<char> bytes(hex.size() / 2);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<char>(std::stoi(hex.substr(2 * i, 2), nullptr, 16));
  }
  return bytes;
}

TEST(LineTable, AgreesWithPythonOnEveryInstruction) {
  for (const LineSample& sample : LineSamples()) {
    const std::vector<char> table = FromHex(sample.hex);
    for (std::int64_t i = 0; i < sample.instructions; ++i) {
      EXPECT_EQ(LineOffset(sample.minor, {table.data(), table.size()}, i),
                std::prev(sample.offsets.upper_bound(i))->second)
          << "3." << sample.minor << " at " << i;
    }
  }
}

TEST(LineTable, ATableCutShortStaysInsideTheFunction) {
  for (const LineSample& sample : LineSamples()) {
    for (std::size_t size = 0; size < sample.hex.size(); size += 2) {
      const std::vector<char> table = FromHex(sample.hex.substr(0, size));
      const std::int64_t offset = LineOffset(sample.minor, {table.data(), table.size()}, 1000);
      EXPECT_TRUE(offset >= 0 && offset <= 307) << offset;
    }
  }
}

}  // namespace
}  // namespace torchdog
