#include "common/shard.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <vector>

#include "common/error.h"
#include "common/test_id.h"
#include "common/text.h"

namespace torchdog {
namespace {

// Whole microseconds, so that every machine adds them up to exactly the same figure.
using Cost = std::int64_t;

// Even a skipped test takes time, and a file of them should not count as free.
constexpr Cost kLeastCost = 1000;
// Pieces smaller than a shard's share can be packed evenly; each one costs an import.
constexpr Cost kPiecesPerShard = 4;

struct Piece {
  std::string_view file;
  std::vector<std::string_view> tests;
  Cost cost = 0;
};

Cost CostOf(Seconds duration) {
  return std::max<Cost>(kLeastCost, std::llround(duration.count() * 1e6));
}

// Cuts between files, and inside a file only when a piece would pass `largest`. Classes stay whole
// unless they are that large themselves.
std::vector<Piece> CutIntoPieces(const Timings& timings, const std::set<std::string_view>& files,
                                 Cost shard_count) {
  Cost total = 0;
  std::map<std::pair<std::string_view, std::string_view>, Cost> class_costs;
  for (const auto& [id, duration] : timings) {
    if (!files.contains(FileOfTest(id))) continue;
    total += CostOf(duration);
    class_costs[{FileOfTest(id), ClassOfTest(id)}] += CostOf(duration);
  }
  const Cost largest = total / (shard_count * kPiecesPerShard);

  std::vector<Piece> pieces;
  for (const auto& [id, duration] : timings) {
    const std::string_view file = FileOfTest(id);
    const std::string_view test_class = ClassOfTest(id);
    if (!files.contains(file)) continue;
    const Cost class_cost = class_costs.at({file, test_class});
    const bool whole_class = !test_class.empty() && class_cost <= largest;
    bool cut = pieces.empty() || pieces.back().file != file;
    if (!cut && !(whole_class && ClassOfTest(pieces.back().tests.back()) == test_class)) {
      cut = pieces.back().cost + (whole_class ? class_cost : CostOf(duration)) > largest;
    }
    if (cut) pieces.push_back({.file = file});
    pieces.back().tests.push_back(id);
    pieces.back().cost += CostOf(duration);
  }
  return pieces;
}

Seconds ToSeconds(const std::string& id, const nlohmann::json& value) {
  constexpr double kLongest = 1e9;
  if (!value.is_number() || value < 0 || value > kLongest) {
    const std::string shown =
        value.is_structured() ? fmt::format("an {}", value.type_name()) : value.dump();
    throw UsageError(fmt::format("the duration of '{}' is {}, not a number of seconds", OneLine(id),
                                 Ellipsize(shown, 40)));
  }
  return Seconds(value.get<double>());
}

void AddResult(Timings& timings, const nlohmann::json& test) {
  if (!test.contains("id") || !test["id"].is_string() || !test.contains("duration_s")) {
    throw UsageError("each item of 'tests' needs an 'id' in quotes and a 'duration_s'");
  }
  const auto id = test["id"].get<std::string>();
  const Seconds duration = ToSeconds(id, test["duration_s"]);
  // Neither a test that did not run nor a file that did not import says what the tests cost.
  // Counted as free, they would all go to one shard.
  const bool ran = !test.contains("outcome") || test["outcome"] != "not_run";
  if (ran && FileOfTest(id) != id) timings[id] = duration;
}

}  // namespace

Timings ParseTimings(std::string_view json) {
  using Event = nlohmann::json::parse_event_t;
  Timings timings;
  bool in_tests = false;
  // Each test is dropped once it is read, because a nightly's results are too large to hold whole.
  const auto take_test = [&](int depth, Event event, const nlohmann::json& value) {
    if (depth == 1 && event == Event::key) in_tests = value == "tests";
    if (depth != 2 || event != Event::object_end || !in_tests) return true;
    AddResult(timings, value);
    return false;
  };
  try {
    const auto root = nlohmann::json::parse(json, take_test);
    if (!root.is_object()) throw UsageError("expected a results.json, or seconds by test id");
    if (root.contains("tests") && root["tests"].is_array()) {
      for (const auto& not_an_object : root["tests"]) AddResult(timings, not_an_object);
    } else {
      for (const auto& [id, value] : root.items()) timings[id] = ToSeconds(id, value);
    }
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    throw UsageError(std::string(what.substr(what.find("] ") + 2)));
  }
  return timings;
}

ShardPlan::ShardPlan(Shard shard, const Timings& timings, std::span<const std::string> files)
    : shard_(shard) {
  std::vector<Piece> pieces = CutIntoPieces(timings, {files.begin(), files.end()}, shard.count);
  std::ranges::stable_sort(pieces, std::greater(), &Piece::cost);
  std::vector<Cost> loads(shard.count);
  for (const Piece& piece : pieces) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += piece.cost;
    const auto index = static_cast<std::uint32_t>(lightest - loads.begin() + 1);
    shards_of_file_[std::string(piece.file)].insert(index);
    for (const std::string_view test : piece.tests) shard_of_test_[StableHash(test)] = index;
  }
}

bool ShardPlan::NeedsFile(std::string_view file) const {
  const auto timed = shards_of_file_.find(file);
  return timed == shards_of_file_.end() || timed->second.contains(shard_.index);
}

bool ShardPlan::Owns(std::string_view id) const {
  const std::uint64_t hash = StableHash(id);
  if (const auto timed = shard_of_test_.find(hash); timed != shard_of_test_.end()) {
    return timed->second == shard_.index;
  }
  // A new test in a timed file goes to one of the shards that import the file anyway.
  if (const auto file = shards_of_file_.find(FileOfTest(id)); file != shards_of_file_.end()) {
    const auto nth = static_cast<std::ptrdiff_t>(hash % file->second.size());
    return *std::next(file->second.begin(), nth) == shard_.index;
  }
  return (hash % shard_.count) + 1 == shard_.index;
}

}  // namespace torchdog
