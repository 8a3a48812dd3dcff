#include "common/yaml.h"

#include <fmt/format.h>
#include <re2/re2.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "common/error.h"
#include "common/text.h"
#include "embedded/configs.h"

namespace torchdog::yaml {
namespace {

constexpr std::size_t kDeepestValue = 32;
constexpr std::size_t kMostValues = 1'000'000;
constexpr std::size_t kMostTextBytes = 16 << 20;

[[noreturn]] void FailAt(const YAML::Mark& at, std::string_view message) {
  throw UsageError(fmt::format("line {}: {}", at.line + 1, message));
}

// Weighs a file before its tree is built. An alias counts as all that it stands for, since whoever
// reads the tree will go through that again.
class Scales : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& at) override {
    // At a stray comma, yaml-cpp would find empty documents for ever.
    if (std::exchange(document_at_, at.pos) == at.pos)
      throw YAML::ParserException(at, "a stray ','");
    anchored_.clear();
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& at, YAML::anchor_t anchor) override {
    OnScalar(at, "", anchor, "");
  }
  void OnScalar(const YAML::Mark& at, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& text) override {
    Open(at, anchor);
    Add(at, {.bytes = text.size()});
    Close();
  }
  void OnAlias(const YAML::Mark& at, YAML::anchor_t anchor) override {
    if (!anchored_.contains(anchor))
      FailAt(at, "this alias is inside the value that it stands for");
    Add(at, anchored_[anchor]);
  }

  void OnSequenceStart(const YAML::Mark& at, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    Open(at, anchor);
  }
  void OnMapStart(const YAML::Mark& at, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    Open(at, anchor);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct Weight {
    std::size_t values = 0;
    std::size_t bytes = 0;
  };

  void Open(const YAML::Mark& at, YAML::anchor_t anchor) {
    if (open_.size() == kDeepestValue) {
      FailAt(at, fmt::format("it is nested too deeply: the limit is {} levels", kDeepestValue));
    }
    open_.emplace_back(anchor, total_);
    Add(at, {.values = 1});
  }

  void Close() {
    const auto [anchor, before] = open_.back();
    open_.pop_back();
    anchored_[anchor] = {total_.values - before.values, total_.bytes - before.bytes};
  }

  void Add(const YAML::Mark& at, Weight weight) {
    total_ = {total_.values + weight.values, total_.bytes + weight.bytes};
    if (total_.values <= kMostValues && total_.bytes <= kMostTextBytes) return;
    FailAt(at,
           fmt::format("with any aliases written out, it is over the limit of {} values or {} MiB",
                       kMostValues, kMostTextBytes >> 20));
  }

  Weight total_;
  std::vector<std::pair<YAML::anchor_t, Weight>> open_;  // With the total before each.
  std::map<YAML::anchor_t, Weight> anchored_;
  int document_at_ = -1;
};

void Weigh(const std::string& text) {
  // yaml-cpp holds all the tokens between two brackets before it tells of any.
  const auto marks =
      std::ranges::count_if(text, [](char c) { return c == '[' || c == '{' || c == ','; });
  if (std::cmp_greater(marks, kMostValues)) {
    throw UsageError(fmt::format("it is over the limit of {} values", kMostValues));
  }
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  for (Scales scales; parser.HandleNextDocument(scales);) continue;
}

// yaml-cpp does not end a line at a lone carriage return, so a comment would swallow the whole
// file.
std::string WithPlainSpacing(std::string_view text) {
  std::string plain = WithPlainSpaces(text);
  static const RE2 kReturn(R"(\r+\n|\r)", RE2::Latin1);
  RE2::GlobalReplace(&plain, kReturn, "\n");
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

YAML::Node BuiltIn(std::string_view name) {
  return YAML::Load(std::string(embedded::Configs().at(name)));
}

YAML::Node Parse(std::string_view text) {
  const std::string plain = WithPlainSpacing(text);
  try {
    Weigh(plain);
    std::vector<YAML::Node> documents = YAML::LoadAll(plain);
    std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
    if (documents.size() > 1) Fail(documents[1], "a second YAML document; only one is allowed");
    return documents.empty() ? YAML::Node() : documents.front();
  } catch (const YAML::Exception& error) {
    FailAt(error.mark, DescribeSyntaxError(error, plain));
  }
}

void Fail(const YAML::Node& at, std::string_view message) { FailAt(at.Mark(), message); }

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
           fmt::format("unknown key '{}'.{}", Ellipsize(given, 80),
                       hint.empty() ? fmt::format(" Keys: {}.", fmt::join(known, ", ")) : hint));
    }
    if (!seen.insert(key).second) Fail(pair.first, fmt::format("'{}' is given twice", given));
    try {
      visit(key, pair.second);
    } catch (const UsageError& error) {
      // yaml-cpp places a missing value at whatever follows it, which can be many lines down.
      const std::string place = fmt::format("line {}: ", pair.second.Mark().line + 1);
      const std::string_view message = error.what();
      if (!pair.second.IsNull() || !message.starts_with(place)) throw;
      Fail(pair.first, message.substr(place.size()));
    }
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
