#include "common/quarantine/file.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/names.h"
#include "common/quarantine/scope.h"
#include "common/settings.h"
#include "common/text.h"
#include "common/yaml.h"

namespace torchdog::quarantine {
namespace {

struct Placed {
  Entry entry;
  std::size_t line;  // From 0.
};

std::vector<std::string> OneOrMany(const YAML::Node& node, const std::string& key) {
  std::vector<std::string> values;
  const auto add = [&](const YAML::Node& one) {
    // YAML would drop a "!=" without a word.
    if (one.Tag().starts_with("!=")) yaml::Fail(one, "put quotes round a value that begins '!='");
    values.push_back(yaml::Scalar(one, key));
  };
  node.IsSequence() ? yaml::ForEachItem(node, key, add) : add(node);
  return values;
}

void ReadCondition(Entry& entry, const std::string& label, const YAML::Node& node) {
  (*entry.mutable_where())[label] = fmt::to_string(fmt::join(OneOrMany(node, label), ", "));
}

void SetField(Entry& entry, const std::string& key, const std::string& text) {
  if (key == "id") entry.set_id(text);
  if (key == "signature") entry.set_signature(text);
  if (key == "reason") entry.set_reason(text);
  if (key == "link") entry.set_link(text);
  if (key == "action") {
    entry.set_action(FromName<Entry::Action>(text).value_or(Entry::ACTION_UNSPECIFIED));
    if (entry.action() == Entry::ACTION_UNSPECIFIED) throw UsageError("expected skip or mute");
  } else if (key == "expires") {
    if (const auto expiry = ToExpiry(text)) entry.set_expires_at(*expiry);
  } else if (key == "probe_every") {
    entry.set_probe_every(
        text == "never" ? 0 : static_cast<std::uint32_t>(ToCount(text, 0, kLargestCount)));
  } else if (key == "release_after") {
    entry.set_release_after(static_cast<std::uint32_t>(ToCount(text, 1, kLargestCount)));
  }
}

Entry ReadEntry(const YAML::Node& item) {
  static const std::vector<std::string> kKeys = [] {
    std::vector<std::string> keys = {"id",     "tests",       "keywords",     "signature",
                                     "action", "reason",      "link",         "expires",
                                     "labels", "probe_every", "release_after"};
    keys.insert(keys.end(), kUsualLabels.begin(), kUsualLabels.end());
    return keys;
  }();
  Entry entry;
  yaml::ForEachKey(item, "an entry", kKeys, [&](const std::string& key, const YAML::Node& value) {
    if (key == "tests" || key == "keywords") {
      const std::vector<std::string> texts = OneOrMany(value, key);
      // With a signature, an empty list would widen the entry to every test.
      if (texts.empty()) yaml::Fail(value, key + " is empty");
      (key == "tests" ? entry.mutable_tests() : entry.mutable_keywords())
          ->Add(texts.begin(), texts.end());
    } else if (key == "labels") {
      yaml::ForEachKey(value, key, {}, std::bind_front(ReadCondition, std::ref(entry)));
    } else if (std::ranges::count(kUsualLabels, key) > 0) {
      ReadCondition(entry, key, value);
    } else {
      yaml::Read(value, key, [&](const std::string& text) { SetField(entry, key, text); });
    }
  });
  try {
    Normalize(entry);
  } catch (const UsageError& error) {
    yaml::Fail(item, error.what());
  }
  return entry;
}

std::vector<Placed> ReadEntries(std::string_view text) {
  std::vector<Placed> entries;
  std::map<std::string, std::size_t> lines;
  yaml::ForEachItem(yaml::Parse(text), "a quarantine file", [&](const YAML::Node& item) {
    const auto& [entry, line] =
        entries.emplace_back(ReadEntry(item), static_cast<std::size_t>(item.Mark().line));
    if (const auto [first, is_new] = lines.emplace(entry.id(), line); !is_new) {
      yaml::Fail(item, fmt::format("the entry at line {} has the same id, or covers the same",
                                   first->second + 1));
    }
  });
  return entries;
}

void EmitTexts(YAML::Emitter& out, const char* key,
               const google::protobuf::RepeatedPtrField<std::string>& texts) {
  if (texts.size() == 1) out << key << texts[0];
  if (texts.size() > 1) out << key << std::vector(texts.begin(), texts.end());
}

// In quotes, because most readers of YAML take 2.10 for 2.1.
void EmitScope(YAML::Emitter& out, Labels where) {
  for (const char* label : kUsualLabels) {
    if (const auto one = where.extract(label)) out << label << YAML::DoubleQuoted << one.mapped();
  }
  if (where.empty()) return;
  out << "labels" << YAML::BeginMap;
  for (const auto& [label, condition] : where) out << label << YAML::DoubleQuoted << condition;
  out << YAML::EndMap;
}

std::string EmitEntry(const Entry& entry) {
  YAML::Emitter out;
  out << YAML::BeginSeq << YAML::BeginMap << "id" << entry.id();
  EmitTexts(out, "tests", entry.tests());
  EmitTexts(out, "keywords", entry.keywords());
  if (entry.has_signature()) out << "signature" << entry.signature();
  EmitScope(out, ToLabels(entry.where()));
  out << "action" << Name(entry.action()) << "reason" << entry.reason();
  if (entry.has_link()) out << "link" << entry.link();
  out << "expires" << FormatExpiry(entry);
  if (entry.has_probe_every()) out << "probe_every" << entry.probe_every();
  if (entry.has_release_after()) out << "release_after" << entry.release_after();
  out << YAML::EndMap << YAML::EndSeq;
  return std::string(out.c_str()) + "\n";
}

// Changes a file by whole lines, and then makes sure that it says what it should.
class Editor {
 public:
  explicit Editor(std::string text) : placed_(ReadEntries(text)) {
    has_returns_ = RE2::GlobalReplace(&text, "\r+\n|\r", "\n") > 0;
    for (const std::string_view line : Lines(text)) lines_.push_back(std::string(line) + "\n");
    for (Placed& one : placed_) {
      while (one.line > 0 && !Trim(lines_[one.line]).starts_with('-')) --one.line;
      expected_.push_back(one.entry);
    }
    if (placed_.empty()) std::erase(lines_, "[]\n");
    if (!placed_.empty()) indent_.assign(lines_[placed_[0].line].find_first_not_of(' '), ' ');
  }

  void Put(const Entry& entry) {
    std::string text;
    const std::string emitted = EmitEntry(entry);
    for (const std::string_view line : Lines(emitted)) text += fmt::format("{}{}\n", indent_, line);
    const std::size_t index = IndexOf(entry.id());
    if (index < placed_.size()) {
      Clear(placed_[index].line, EndOf(index));
      lines_[placed_[index].line] = text;
      expected_[index] = entry;
    } else {
      const bool has_gap = added_.empty() && (lines_.empty() || lines_.back() == "\n");
      added_ += (has_gap ? "" : "\n") + text;
      expected_.push_back(entry);
    }
  }

  void Remove(const std::string& id) {
    const std::size_t index = IndexOf(id);
    if (index == placed_.size()) throw UsageError(fmt::format("there is no entry '{}'", id));
    std::size_t first = placed_[index].line;
    while (first > 0 && IsComment(first - 1)) --first;
    if (first == 0) first = placed_[index].line;  // That comment is about the whole file.
    std::size_t end = EndOf(index);
    if (end < lines_.size() && lines_[end] == "\n") {
      ++end;
    } else if (end == lines_.size() && first > 0 && lines_[first - 1] == "\n") {
      --first;
    }
    Clear(first, end);
    std::erase_if(expected_, [&](const Entry& entry) { return entry.id() == id; });
  }

  std::string Text() const {
    std::string text = fmt::to_string(fmt::join(lines_, "")) + added_;
    if (!SaysWhatIsExpected(text)) {
      throw UsageError(
          "it cannot be edited safely: begin each entry on a line of its own with '- '");
    }
    if (has_returns_) RE2::GlobalReplace(&text, "\n", "\r\n");
    return text;
  }

 private:
  bool SaysWhatIsExpected(const std::string& text) const {
    try {
      return ToYaml(ParseYaml(text)) == ToYaml(expected_);
    } catch (const UsageError&) {
      return false;
    }
  }

  std::size_t IndexOf(const std::string& id) const {
    const auto found =
        std::ranges::find_if(placed_, [&](const Placed& one) { return one.entry.id() == id; });
    return static_cast<std::size_t>(found - placed_.begin());
  }

  bool IsComment(std::size_t line) const { return Trim(lines_[line]).starts_with('#'); }

  // Comments and blank lines at an entry's end are the next one's.
  std::size_t EndOf(std::size_t index) const {
    std::size_t end = index + 1 < placed_.size() ? placed_[index + 1].line : lines_.size();
    while (end > placed_[index].line && (Trim(lines_[end - 1]).empty() || IsComment(end - 1)))
      --end;
    return end;
  }

  void Clear(std::size_t first, std::size_t end) {
    for (std::size_t line = first; line < end; ++line) lines_[line].clear();
  }

  std::vector<Placed> placed_;
  std::vector<Entry> expected_;
  std::vector<std::string> lines_;
  std::string added_;
  std::string indent_;
  bool has_returns_ = false;
};

}  // namespace

std::vector<Entry> ParseYaml(std::string_view text) {
  std::vector<Entry> entries;
  for (Placed& placed : ReadEntries(text)) entries.push_back(std::move(placed.entry));
  return entries;
}

std::string ToYaml(std::span<const Entry> entries) {
  std::string text;
  for (const Entry& entry : entries) text += (text.empty() ? "" : "\n") + EmitEntry(entry);
  return text;
}

std::string WithEntries(std::string text, std::span<const Entry> entries) {
  Editor editor(std::move(text));
  for (const Entry& entry : entries) editor.Put(entry);
  return editor.Text();
}

std::string WithoutEntries(std::string text, std::span<const Entry> entries) {
  Editor editor(std::move(text));
  for (const Entry& entry : entries) editor.Remove(entry.id());
  return editor.Text();
}

}  // namespace torchdog::quarantine
