// The files of PyTorch's dynamo benchmarks: the results of `--accuracy`, and the expected ones.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace torchdog::accuracy {

inline constexpr std::string_view kPass = "pass";
inline constexpr std::string_view kSkip = "pass_due_to_skip";

struct Score {
  bool operator==(const Score&) const = default;

  std::string accuracy;  // "pass", "fail_to_run" and so on. The set is open.
  std::optional<std::uint64_t> graph_breaks;
};

struct ModelRow {
  std::string name;
  Score score;
  std::string where;  // "results.csv:12"
};

struct ModelFile {
  std::vector<ModelRow> rows;
  std::vector<std::string> other_columns;
  std::optional<std::size_t> cut_at;  // The line in which the text breaks off. It is left out.
};

// These throw UsageError. `path` is only for `where`.
ModelFile ParseResults(std::string_view text, const std::string& path);
// Also refuses a file that is cut short or lacks a status, since an update would lose that model.
ModelFile ParseExpected(std::string_view text, const std::string& path);

// In PyTorch's layout, whose blank lines keep changes to neighbouring models from conflicting.
std::string FormatExpected(std::span<const ModelRow> rows);

}  // namespace torchdog::accuracy
