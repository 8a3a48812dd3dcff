#include "common/yaml.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "common/error.h"
#include "common/text.h"

namespace torchdog::yaml {
namespace {

// Only the parser can give a node a line.
YAML::Node NullAt(int line) {
  return YAML::Load(std::string(static_cast<std::size_t>(line), '\n') + "null");
}

}  // namespace

YAML::Node Parse(std::string_view text) {
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(std::string(text));
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() > 1) Fail(documents[1], "a second YAML document; only one is allowed");
    return documents.empty() ? YAML::Node() : documents.front();
  } catch (const YAML::Exception& error) {
    throw UsageError(fmt::format("line {}: {}", error.mark.line + 1, error.msg));
  }
}

void Fail(const YAML::Node& at, std::string_view message) {
  throw UsageError(fmt::format("line {}: {}", at.Mark().line + 1, message));
}

std::string Scalar(const YAML::Node& node, std::string_view what) {
  if (!node.IsScalar()) Fail(node, fmt::format("{} needs a single value", what));
  return node.Scalar();
}

void ForEachKey(const YAML::Node& node, std::string_view what, std::span<const std::string> known,
                const std::function<void(const std::string&, const YAML::Node&)>& visit) {
  if (node.IsNull()) return;
  if (!node.IsMap()) Fail(node, fmt::format("{} must be 'key: value' pairs", what));
  std::set<std::string> seen;
  for (const auto& pair : node) {
    const std::string given = Scalar(pair.first, "a key");
    std::string key = given;
    if (!known.empty()) std::ranges::replace(key, '-', '_');
    if (!known.empty() && std::ranges::find(known, key) == known.end()) {
      const std::string hint = DidYouMean(key, known);
      Fail(pair.first,
           fmt::format("unknown key '{}'.{}", given,
                       hint.empty() ? fmt::format(" Keys: {}.", fmt::join(known, ", ")) : hint));
    }
    if (!seen.insert(key).second) Fail(pair.first, fmt::format("'{}' is given twice", given));
    // yaml-cpp places a missing value at whatever follows it, which can be many lines down.
    visit(key, pair.second.IsNull() ? NullAt(pair.first.Mark().line) : pair.second);
  }
}

void ForEachItem(const YAML::Node& node, std::string_view what,
                 const std::function<void(const YAML::Node&)>& visit) {
  if (node.IsNull()) return;
  if (!node.IsSequence()) Fail(node, fmt::format("{} must be a list", what));
  for (const YAML::Node& item : node) visit(item);
}

}  // namespace torchdog::yaml
