// Reads a literal of strings and containers out of Python source, without running any of it.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace torchdog::quarantine {

struct Literal {
  enum Kind { kString, kList, kDict };  // A set or a tuple is read as a list.

  Kind kind = kString;
  std::string text;
  std::size_t pieces = 1;      // Of a string: how many adjacent literals Python joins to make it.
  std::vector<Literal> items;  // Of a dict: each key, followed by its value.
  int line = 0;
  int last_line = 0;
};

struct PythonSource {
  Literal value;
  std::map<int, std::string> comments;  // By line, without the "#".
  int used_again_at = 0;                // A later line whose code names the variable, if any does.
};

// Of the first assignment to `variable` at the start of a line. Throws UsageError, with the line.
PythonSource ReadAssignment(std::string_view source, const std::string& variable);

}  // namespace torchdog::quarantine
