// What became of each model, against what was expected of it. This does no I/O.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "agent/accuracy/model_file.h"
#include "proto/journal.pb.h"

namespace torchdog::accuracy {

// In the order in which they are shown.
enum class Finding {
  kFail,
  kMoreGraphBreaks,
  kNoStatus,
  kDuplicate,
  kMissing,
  kNew,
  kImproved,
  kFewerGraphBreaks,
  kAsExpected,
};

// Over a model's recent runs, of which today's is the last.
struct Recent {
  bool operator==(const Recent&) const = default;

  std::size_t runs = 0;
  std::size_t like_today = 0;
  std::size_t in_a_row = 0;
  std::size_t flips = 0;
  bool flaky = false;
};

struct Model {
  // It has a result and an expectation, and they are not the same.
  bool Differs() const;
  bool IsFlaky() const { return recent && recent->flaky; }
  // An update would change or add its row.
  bool IsNews() const { return finding == Finding::kNew || (Differs() && !IsFlaky()); }

  std::string name;
  Finding finding = Finding::kAsExpected;
  std::optional<Score> actual;  // Neither is set by a file that has the model twice.
  std::optional<Score> expected;
  std::vector<std::string> duplicates;  // Where they are.
  std::optional<Recent> recent;         // Only of one that differs.
};

// In the order of `expected`, and then of `actual`.
std::vector<Model> Compare(std::span<const ModelRow> actual, std::span<const ModelRow> expected);

// `expected` with today's results. Models that are flaky, or have no single result, stay as they
// are.
std::vector<ModelRow> Updated(std::vector<ModelRow> expected, std::span<const Model> models);

// "more_graph_breaks"
std::string NameOf(Finding finding);
// "more graph breaks"
std::string WordsOf(Finding finding);

// As a test. With `strict`, a result that is better than expected or new is a failure too.
pb::Outcome OutcomeOf(const Model& model, bool strict);
// "fail: accuracy=fail_to_run, expected=pass". It is all that history keeps of a result.
std::string MessageOf(const Model& model);
// The result in such a message. It has no graph breaks if the accuracy was not as expected.
std::optional<Score> ScoreIn(const std::string& message);

}  // namespace torchdog::accuracy
