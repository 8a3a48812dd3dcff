#pragma once

#include <string>
#include <vector>

#include "common/display/style.h"

namespace torchdog {

struct Row {
  std::vector<std::string> fields;  // Each is one line, and may be coloured.
  std::string note;                 // Shown beneath, where its length widens no column.
};

// Columns that are empty in every row are left out.
std::string FormatTable(const std::vector<std::string>& headings, const std::vector<Row>& rows,
                        const Style& style);

}  // namespace torchdog
