// CSV as RFC 4180 has it, with any separator and any kind of line end.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace torchdog::accuracy {

struct CsvRow {
  enum class End { kLineEnd, kEndOfText, kInQuotes };

  std::size_t line = 1;            // Where it begins.
  std::vector<std::string> cells;  // Without the spaces around them.
  End end = End::kEndOfText;
};

// Rows with nothing in any cell are left out.
std::vector<CsvRow> ParseCsv(std::string_view text, char separator);

// Quoted only if it must be, for a file with commas.
std::string CsvCell(std::string_view text);

}  // namespace torchdog::accuracy
