#include "agent/accuracy/model_file.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "agent/accuracy/csv.h"
#include "common/error.h"
#include "common/labels.h"
#include "common/text.h"

namespace torchdog::accuracy {
namespace {

// Only so that another letter case reads the same.
constexpr std::array<std::string_view, 13> kKnownStatuses = {kPass,
                                                             kSkip,
                                                             "fail_accuracy",
                                                             "fail_to_run",
                                                             "eager_fail_to_run",
                                                             "model_fail_to_load",
                                                             "eager_1st_run_OOM",
                                                             "eager_2nd_run_OOM",
                                                             "eager_two_runs_differ",
                                                             "eager_variation",
                                                             "infra_error",
                                                             "OOM",
                                                             "timeout"};

// "Graph breaks" and "graph_breaks" are one word.
std::string Folded(std::string_view text) {
  std::string word = Uppercase(std::string(text));
  std::erase_if(word, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return word;
}

std::string Quoted(std::string_view text) { return "'" + Ellipsize(OneLine(text), 60) + "'"; }

struct Columns {
  std::size_t name;
  std::size_t accuracy;
  std::optional<std::size_t> graph_breaks;
  std::size_t count;
};

std::optional<std::size_t> FindColumn(const CsvRow& row, std::string_view heading) {
  const auto found = std::ranges::find(row.cells, Folded(heading), Folded);
  if (found == row.cells.end()) return std::nullopt;
  return static_cast<std::size_t>(found - row.cells.begin());
}

bool IsHeader(const CsvRow& row) { return FindColumn(row, "name") && FindColumn(row, "accuracy"); }

Columns ReadHeader(const CsvRow& row, ModelFile& file) {
  file.other_columns = row.cells;
  std::erase(file.other_columns, "");
  for (const std::string_view heading : {"name", "accuracy", "graph_breaks"}) {
    const auto is_it = [&](const std::string& cell) { return Folded(cell) == Folded(heading); };
    if (std::erase_if(file.other_columns, is_it) > 1) {
      throw UsageError(fmt::format("two columns are called {}", heading));
    }
  }
  return {FindColumn(row, "name").value(), FindColumn(row, "accuracy").value(),
          FindColumn(row, "graph_breaks"), row.cells.size()};
}

std::string WhyNoHeader(std::string_view text) {
  if (Trim(text).empty()) return "it is empty";
  if (text.starts_with("PK\3\4")) return "it is a workbook or a zip archive; give it as CSV";
  if (text.starts_with("\x1f\x8b")) return "it is compressed; unpack it with gunzip";
  if (text.find('\0') != std::string_view::npos) return "it is not text; save it as CSV in UTF-8";
  const std::string_view first = Trim(Lines(Trim(text)).front());
  if (first.find("speedup") != std::string_view::npos) {
    return "it holds timings; run the benchmark with --accuracy in place of --performance";
  }
  return "no row has the headings 'name' and 'accuracy'. It begins " + Quoted(first);
}

// The separator is whichever makes a header. Any title above that is dropped.
std::vector<CsvRow> RowsFromHeader(std::string_view text) {
  for (const char separator : {',', ';', '\t', '|'}) {
    std::vector<CsvRow> rows = ParseCsv(text, separator);
    rows.erase(rows.begin(), std::ranges::find_if(rows, IsHeader));
    if (!rows.empty()) return rows;
  }
  throw UsageError(WhyNoHeader(text));
}

// How pandas, R and spreadsheets write that there is no value.
bool IsNoValue(std::string_view cell) {
  static const RE2 kNoValue(R"((?i)|-|nan|#?n/?a|<na>|null|none)");
  return RE2::FullMatch(std::string(cell), kNoValue);
}

std::string ReadStatus(std::string_view cell) {
  if (IsNoValue(cell)) return "";
  CheckName("the accuracy", cell);
  const auto* known = std::ranges::find(kKnownStatuses, Folded(cell), Folded);
  return std::string(known == kKnownStatuses.end() ? cell : *known);
}

std::optional<std::uint64_t> ReadCount(const std::string& cell) {
  static const RE2 kThousands(R"([1-9]\d{0,2}[.,]000)");
  constexpr double kMost = 1e15;  // A double counts exactly this far.
  if (IsNoValue(cell)) return std::nullopt;
  if (RE2::FullMatch(cell, kThousands)) {
    throw UsageError(fmt::format(
        "graph_breaks is {}, which may or may not be thousands; write only digits", Quoted(cell)));
  }
  std::string number = cell;
  std::ranges::replace(number, ',', '.');
  const double count = ParseDouble(number).value_or(-1);
  if (count >= 0 && count <= kMost && count == std::floor(count)) {
    return static_cast<std::uint64_t>(count);
  }
  throw UsageError(fmt::format("graph_breaks is {}: expected a whole number", Quoted(cell)));
}

ModelRow ReadModel(std::vector<std::string> cells, const Columns& columns) {
  while (cells.back().empty()) cells.pop_back();
  if (cells.size() > columns.count) {
    throw UsageError(
        fmt::format("it has {} cells, but the header has {}", cells.size(), columns.count));
  }
  cells.resize(columns.count);
  CheckName("the model's name", cells[columns.name]);
  // An update puts the name first, where this would make a comment of the row.
  if (cells[columns.name].starts_with('#')) throw UsageError("a model's name may not begin with #");
  ModelRow model{.name = cells[columns.name]};
  model.score.accuracy = ReadStatus(cells[columns.accuracy]);
  if (columns.graph_breaks) model.score.graph_breaks = ReadCount(cells[*columns.graph_breaks]);
  return model;
}

bool IsCutShort(const CsvRow& row, const Columns& columns) {
  if (row.end == CsvRow::End::kLineEnd) return false;
  if (row.end == CsvRow::End::kEndOfText) return row.cells.size() < columns.count;
  if (row.cells.back().find('\n') == std::string::npos) return true;
  throw UsageError("a quote is never closed");
}

ModelFile ParseModels(std::string_view text, const std::string& path, bool needs_status) {
  ModelFile file;
  Columns columns{};
  for (const CsvRow& row : RowsFromHeader(text)) {
    try {
      if (IsHeader(row)) {
        columns = ReadHeader(row, file);  // Files that were joined may differ in their columns.
      } else if (row.cells.front().starts_with('#')) {
        continue;
      } else if (IsCutShort(row, columns)) {
        file.cut_at = row.line;
      } else {
        ModelRow& model = file.rows.emplace_back(ReadModel(row.cells, columns));
        model.where = fmt::format("{}:{}", OneLine(path), row.line);
        if (needs_status && model.score.accuracy.empty()) {
          throw UsageError(Quoted(model.name) + " has no accuracy");
        }
      }
    } catch (const UsageError& error) {
      throw UsageError(fmt::format("line {}: {}", row.line, error.what()));
    }
  }
  return file;
}

}  // namespace

ModelFile ParseResults(std::string_view text, const std::string& path) {
  return ParseModels(text, path, false);
}

ModelFile ParseExpected(std::string_view text, const std::string& path) {
  ModelFile file = ParseModels(text, path, true);
  if (file.cut_at) throw UsageError(fmt::format("it breaks off in line {}", *file.cut_at));
  return file;
}

std::string FormatExpected(std::span<const ModelRow> rows) {
  std::string text = "name,accuracy,graph_breaks\n";
  for (const ModelRow& row : rows) {
    const auto& [accuracy, graph_breaks] = row.score;
    text += fmt::format("\n\n\n{},{},{}\n", CsvCell(row.name), CsvCell(accuracy),
                        graph_breaks ? std::to_string(*graph_breaks) : "");
  }
  return text;
}

}  // namespace torchdog::accuracy
