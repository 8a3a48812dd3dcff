#include "agent/capture/line_table.h"

namespace torchdog {
namespace {

// Pairs of bytes: the length of a run of bytecode, and the change of line.
std::int64_t LineOffset310(std::string_view table, std::int64_t instruction) {
  constexpr int kNoLine = -128;
  std::int64_t line = 0;
  std::int64_t end = 0;
  for (std::size_t i = 0; i + 1 < table.size() && end / 2 <= instruction; i += 2) {
    end += static_cast<unsigned char>(table[i]);
    const auto change = static_cast<std::int8_t>(table[i + 1]);
    if (change != kNoLine) line += change;
  }
  return line;
}

// Six bits to a byte, lowest first, with the sign in the lowest bit of all.
std::int64_t SignedVarint(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size() && i < 6; ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    value |= std::uint64_t{byte & 63U} << (6 * i);
    if ((byte & 64U) == 0) break;
  }
  const auto magnitude = static_cast<std::int64_t>(value >> 1);
  return (value & 1) != 0 ? -magnitude : magnitude;
}

// Each entry starts with a byte 1FFFFLLL: its form, and its length less one.
std::int64_t LineOffset311(std::string_view table, std::int64_t instruction) {
  enum Form { kSameLine = 10, kTwoLinesDown = 12, kNoColumns = 13, kLong = 14 };
  std::int64_t line = 0;
  std::int64_t end = 0;
  for (std::size_t i = 0; i < table.size() && end <= instruction; ++i) {
    const int byte = static_cast<unsigned char>(table[i]);
    if (byte < 128) continue;
    end += (byte & 7) + 1;
    const int form = (byte >> 3) & 15;
    if (form == kNoColumns || form == kLong) {
      line += SignedVarint(table.substr(i + 1));
    } else if (form >= kSameLine && form <= kTwoLinesDown) {
      line += form - kSameLine;
    }
  }
  return line;
}

}  // namespace

std::int64_t LineOffset(int python_minor, std::string_view table, std::int64_t instruction) {
  return python_minor == 10 ? LineOffset310(table, instruction) : LineOffset311(table, instruction);
}

}  // namespace torchdog
