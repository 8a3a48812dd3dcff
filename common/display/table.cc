#include "common/display/table.h"

#include <algorithm>

#include "common/text.h"

namespace torchdog {
namespace {

// In characters, without colour codes.
std::size_t WidthOf(const std::string& field) {
  return static_cast<std::size_t>(
      std::ranges::count_if(Printable(field), [](char byte) { return (byte & 0xc0) != 0x80; }));
}

}  // namespace

std::string FormatTable(const std::vector<std::string>& headings, const std::vector<Row>& rows,
                        const Style& style) {
  std::vector<std::size_t> widths(headings.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (row.fields[i].empty()) continue;
      widths[i] = std::max({widths[i], WidthOf(row.fields[i]), WidthOf(headings[i])});
    }
  }
  const auto align = [&](const std::vector<std::string>& fields) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      if (widths[i] == 0) continue;
      const std::string field = fields[i].empty() ? "-" : fields[i];
      line.append(field).append(widths[i] + 2 - WidthOf(field), ' ');
    }
    return line.substr(0, line.find_last_not_of(' ') + 1);
  };
  std::string text = style.Dim(align(headings)) + "\n";
  for (const Row& row : rows) {
    text += align(row.fields) + "\n";
    if (!row.note.empty()) text += "  " + style.Dim(row.note) + "\n";
  }
  return text;
}

}  // namespace torchdog
