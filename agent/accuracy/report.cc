#include "agent/accuracy/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "common/display/table.h"
#include "common/names.h"
#include "common/text.h"

namespace torchdog::accuracy {
namespace {

// Flaky models are a group of their own, after the others that differ.
std::vector<const Model*> InShownOrder(const Check& check) {
  std::vector<const Model*> models;
  models.reserve(check.models.size());
  for (const Model& model : check.models) models.push_back(&model);
  std::ranges::stable_sort(models, {}, [](const Model* model) {
    return std::tuple(model->finding == Finding::kAsExpected, model->IsFlaky(), model->finding);
  });
  return models;
}

std::string GroupName(const Model& model) {
  return model.IsFlaky() ? "flaky" : NameOf(model.finding);
}

std::string GroupWords(const Model& model) {
  return model.IsFlaky() ? "flaky" : WordsOf(model.finding);
}

std::string Painted(const std::string& text, pb::Outcome outcome, const Style& style) {
  if (IsFailure(outcome)) return style.Red(text);
  const bool doubtful = outcome == pb::OUTCOME_FLAKY || outcome == pb::OUTCOME_NOT_RUN;
  return doubtful ? style.Yellow(text) : style.Green(text);
}

std::string AccuracyCell(const std::optional<Score>& score) { return score ? score->accuracy : ""; }

std::string BreaksCell(const Model& model) {
  if (!model.actual || !model.actual->graph_breaks) return "";
  const std::optional<std::uint64_t> before =
      model.expected ? model.expected->graph_breaks : std::nullopt;
  const std::uint64_t now = *model.actual->graph_breaks;
  return before && *before != now ? fmt::format("{}, expected {}", now, *before)
                                  : std::to_string(now);
}

Json ScoreJson(const std::optional<Score>& score) {
  if (!score) return nullptr;
  return {{"accuracy", score->accuracy.empty() ? Json() : Json(score->accuracy)},
          {"graph_breaks", score->graph_breaks ? Json(*score->graph_breaks) : Json()}};
}

Json RecentJson(const std::optional<Recent>& recent) {
  if (!recent) return nullptr;
  return {{"runs", recent->runs},
          {"like_today", recent->like_today},
          {"in_a_row", recent->in_a_row},
          {"flips", recent->flips}};
}

}  // namespace

std::string NoteOf(const Model& model) {
  if (!model.duplicates.empty()) return fmt::format("at {}", fmt::join(model.duplicates, ", "));
  if (!model.recent || model.recent->runs == 1) return "";
  const auto [runs, like_today, in_a_row, flips, flaky] = *model.recent;
  if (like_today == 1) return fmt::format("the first time in {} runs", runs);
  const std::string share = fmt::format("{} of the last {} runs", like_today, runs);
  if (flaky) return fmt::format("{}, with {} flips", share, flips);
  return in_a_row > 1 && in_a_row < runs ? fmt::format("{}, {} in a row", share, in_a_row) : share;
}

std::string FormatCheck(const Check& check, const Style& style) {
  std::vector<Row> rows;
  std::vector<std::pair<std::string, std::size_t>> groups;
  for (const Model* model : InShownOrder(check)) {
    const std::string group = GroupWords(*model);
    if (groups.empty() || groups.back().first != group) groups.emplace_back(group, 0);
    ++groups.back().second;
    if (model->finding == Finding::kAsExpected) continue;
    rows.push_back({{model->name, Painted(group, OutcomeOf(*model, check.strict), style),
                     AccuracyCell(model->actual), AccuracyCell(model->expected), BreaksCell(*model),
                     NoteOf(*model)}});
  }
  std::string text;
  if (!rows.empty()) {
    text = FormatTable({"MODEL", "FINDING", "ACCURACY", "EXPECTED", "GRAPH BREAKS", "NOTE"}, rows,
                       style) +
           "\n";
  }
  text += fmt::format("{} of {}", Plural(check.models.size(), "model"), check.suite);
  for (const char* lead = ": "; const auto& [group, count] : groups) {
    const char* link = group.ends_with("breaks") || group == "no status" ? " with " : " ";
    text += fmt::format("{}{}{}{}", std::exchange(lead, ", "), count, link, group);
  }
  return text + "\n";
}

Json CheckJson(const Check& check) {
  Json counts = Json::object();
  Json models = Json::array();
  for (const Model* model : InShownOrder(check)) {
    counts[GroupName(*model)] = counts.value(GroupName(*model), 0) + 1;
    models.push_back({{"name", model->name},
                      {"test", check.TestOf(*model)},
                      {"finding", NameOf(model->finding)},
                      {"flaky", model->IsFlaky()},
                      {"outcome", Name(OutcomeOf(*model, check.strict))},
                      {"actual", ScoreJson(model->actual)},
                      {"expected", ScoreJson(model->expected)},
                      {"recent", RecentJson(model->recent)},
                      {"duplicates", model->duplicates}});
  }
  return {{"suite", check.suite},
          {"run", check.key},
          {"labels", check.labels},
          {"counts", std::move(counts)},
          {"models", std::move(models)}};
}

}  // namespace torchdog::accuracy
