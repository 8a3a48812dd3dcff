#include "common/yaml.h"

#include <fmt/format.h>
#include <re2/re2.h>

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

// yaml-cpp does not end a line at a lone carriage return, so a comment would swallow the whole
// file. No-break spaces come from copying a web page.
std::string WithPlainSpacing(std::string_view text) {
  std::string plain(text);
  static const RE2 kReturn(R"(\r+\n|\r)", RE2::Latin1);
  static const RE2 kNoBreakSpace(R"(\xc2\xa0)", RE2::Latin1);
  RE2::GlobalReplace(&plain, kReturn, "\n");
  RE2::GlobalReplace(&plain, kNoBreakSpace, " ");
  return plain;
}

// The parser's own words, such as "illegal map value", seldom show what to change.
std::string DescribeSyntaxError(const YAML::Exception& error, std::string_view text) {
  const std::vector<std::string_view> lines = Lines(text);
  const auto index = static_cast<std::size_t>(error.mark.line);
  const std::string_view line = index < lines.size() ? lines[index] : "";
  if (Trim(line).empty()) return error.msg;
  if (line[line.find_first_not_of(' ')] == '\t') return "indent with spaces, not tabs";
  return fmt::format("'{}' is not valid YAML: {}", Ellipsize(OneLine(Trim(line)), 60), error.msg);
}

}  // namespace

YAML::Node Parse(std::string_view text) {
  const std::string plain = WithPlainSpacing(text);
  try {
    std::vector<YAML::Node> documents = YAML::LoadAll(plain);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() > 1) Fail(documents[1], "a second YAML document; only one is allowed");
    return documents.empty() ? YAML::Node() : documents.front();
  } catch (const YAML::Exception& error) {
    throw UsageError(
        fmt::format("line {}: {}", error.mark.line + 1, DescribeSyntaxError(error, plain)));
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

void Read(const YAML::Node& node, std::string_view what,
          const std::function<void(const std::string&)>& read) {
  const std::string text = Scalar(node, what);
  try {
    read(text);
  } catch (const UsageError& error) {
    Fail(node, fmt::format("{} is '{}': {}", what, Ellipsize(OneLine(text), 40), error.what()));
  }
}

}  // namespace torchdog::yaml
