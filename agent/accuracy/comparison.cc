#include "agent/accuracy/comparison.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "common/text.h"

namespace torchdog::accuracy {
namespace {

using Rows = std::vector<const ModelRow*>;

Finding Judge(const Model& model) {
  const std::optional<Score>& actual = model.actual;
  const std::optional<Score>& expected = model.expected;
  if (!model.duplicates.empty()) return Finding::kDuplicate;
  if (!actual) return Finding::kMissing;
  if (actual->accuracy.empty()) return Finding::kNoStatus;
  if (!expected) return Finding::kNew;
  // A model that stops early has few graph breaks, so counts compare only within one status.
  if (actual->accuracy != expected->accuracy) {
    return actual->accuracy == kPass ? Finding::kImproved : Finding::kFail;
  }
  if (!actual->graph_breaks || !expected->graph_breaks || actual == expected) {
    return Finding::kAsExpected;
  }
  return actual->graph_breaks > expected->graph_breaks ? Finding::kMoreGraphBreaks
                                                       : Finding::kFewerGraphBreaks;
}

std::optional<Score> OnlyScore(const Rows& rows, std::vector<std::string>& duplicates) {
  if (rows.size() == 1) return rows.front()->score;
  for (const ModelRow* row : rows) duplicates.push_back(row->where);
  return std::nullopt;
}

// PyTorch's files are sorted but for a first row, so this looks only in the sorted end.
void InsertInOrder(std::vector<ModelRow>& rows, ModelRow row) {
  const auto sorted =
      std::ranges::is_sorted_until(std::views::reverse(rows), std::greater(), &ModelRow::name)
          .base();
  const auto place = std::ranges::upper_bound(sorted, rows.end(), row.name, {}, &ModelRow::name);
  rows.insert(place, std::move(row));
}

// A model that was skipped is no evidence of health.
pb::Outcome PlainOutcome(const Score& score, pb::Outcome otherwise) {
  if (score.accuracy == kPass) return pb::OUTCOME_PASSED;
  return score.accuracy == kSkip ? pb::OUTCOME_SKIPPED : otherwise;
}

std::string ScoreText(const Score& score) {
  if (!score.graph_breaks) return "accuracy=" + score.accuracy;
  return fmt::format("accuracy={}, graph_breaks={}", score.accuracy, *score.graph_breaks);
}

std::string Particulars(const Model& model) {
  switch (model.finding) {
    case Finding::kFail:
    case Finding::kImproved:
      return fmt::format("accuracy={}, expected={}", model.actual->accuracy,
                         model.expected->accuracy);
    case Finding::kMoreGraphBreaks:
    case Finding::kFewerGraphBreaks:
      return fmt::format("{}, expected={}", ScoreText(*model.actual),
                         *model.expected->graph_breaks);
    case Finding::kNoStatus:
      return "the model's row has no accuracy";
    case Finding::kDuplicate:
      // A signature is made of the first line, so the places come after it.
      return fmt::format("the model has several rows\n{}", fmt::join(model.duplicates, "\n"));
    case Finding::kMissing:
      return "the model has no result";
    default:
      return ScoreText(*model.actual);
  }
}

}  // namespace

bool Model::Differs() const {
  return finding == Finding::kFail || finding == Finding::kImproved ||
         finding == Finding::kMoreGraphBreaks || finding == Finding::kFewerGraphBreaks;
}

std::vector<Model> Compare(std::span<const ModelRow> actual, std::span<const ModelRow> expected) {
  struct Sides {
    Rows actual;
    Rows expected;
  };
  std::vector<Model> models;
  std::map<std::string_view, Sides> by_name;
  const auto sides_of = [&](const ModelRow& row) -> Sides& {
    if (!by_name.contains(row.name)) models.push_back({.name = row.name});
    return by_name[row.name];
  };
  for (const ModelRow& row : expected) sides_of(row).expected.push_back(&row);
  for (const ModelRow& row : actual) sides_of(row).actual.push_back(&row);

  for (Model& model : models) {
    const Sides& sides = by_name.at(model.name);
    model.actual = OnlyScore(sides.actual, model.duplicates);
    model.expected = OnlyScore(sides.expected, model.duplicates);
    model.finding = Judge(model);
  }
  return models;
}

std::vector<ModelRow> Updated(std::vector<ModelRow> expected, std::span<const Model> models) {
  for (const Model& model : models) {
    if (!model.IsNews()) continue;
    // PyTorch's checks need a number, and its benchmarks write 0 where they have none.
    const auto before = model.expected ? model.expected->graph_breaks.value_or(0) : 0;
    const Score score{model.actual->accuracy, model.actual->graph_breaks.value_or(before)};
    if (model.finding == Finding::kNew) {
      InsertInOrder(expected, {model.name, score});
    } else {
      std::ranges::find(expected, model.name, &ModelRow::name)->score = score;
    }
  }
  return expected;
}

std::string NameOf(Finding finding) {
  constexpr std::array kNames = {
      "fail", "more_graph_breaks", "no_status",          "duplicate",  "missing",
      "new",  "improved",          "fewer_graph_breaks", "as_expected"};
  return kNames.at(static_cast<std::size_t>(finding));
}

std::string WordsOf(Finding finding) {
  std::string words = NameOf(finding);
  std::ranges::replace(words, '_', ' ');
  return words;
}

pb::Outcome OutcomeOf(const Model& model, bool strict) {
  if (model.IsFlaky()) return pb::OUTCOME_FLAKY;
  switch (model.finding) {
    case Finding::kFail:
    case Finding::kMoreGraphBreaks:
      return pb::OUTCOME_FAILED;
    case Finding::kNoStatus:
    case Finding::kDuplicate:
      return pb::OUTCOME_ERROR;
    case Finding::kMissing:
      return pb::OUTCOME_NOT_RUN;
    case Finding::kNew:
      return strict ? pb::OUTCOME_FAILED : PlainOutcome(*model.actual, pb::OUTCOME_FAILED);
    case Finding::kImproved:
      return strict ? pb::OUTCOME_FAILED : pb::OUTCOME_XPASSED;
    case Finding::kFewerGraphBreaks:
      return strict ? pb::OUTCOME_FAILED : PlainOutcome(*model.actual, pb::OUTCOME_XFAILED);
    default:
      return PlainOutcome(*model.actual, pb::OUTCOME_XFAILED);
  }
}

std::string MessageOf(const Model& model) {
  return fmt::format("{}: {}", WordsOf(model.finding), Particulars(model));
}

std::optional<Score> ScoreIn(const std::string& message) {
  static const RE2 kMessage(
      R"([a-z ]+: accuracy=(.+?)(?:, graph_breaks=(\d+))?(?:, expected=.*)?)");
  Score score;
  std::string count;
  if (!RE2::FullMatch(message, kMessage, &score.accuracy, &count)) return std::nullopt;
  score.graph_breaks = ParseUnsigned(count);
  return score;
}

}  // namespace torchdog::accuracy
