#include "agent/gpu_stacks/mi.h"

#include <algorithm>
#include <optional>

#include "common/text.h"

namespace torchdog::gpu_stacks {
namespace {

constexpr int kDeepestValue = 32;

// Each of these consumes what it reads from the front of `rest`.

bool Skip(std::string_view& rest, char c) {
  if (!rest.starts_with(c)) return false;
  rest.remove_prefix(1);
  return true;
}

char ReadEscape(std::string_view& rest) {
  constexpr std::string_view kLetters = "abefnrtv";
  constexpr std::string_view kMeanings = "\a\b\x1b\f\n\r\t\v";
  const std::string_view digits = rest.substr(0, rest.substr(0, 3).find_first_not_of("01234567"));
  const std::string_view escape = rest.substr(0, std::clamp<std::size_t>(digits.size(), 1, 3));
  rest.remove_prefix(escape.size());
  if (const auto code = ParseUnsigned(escape, 8)) return static_cast<char>(*code);
  const std::size_t letter = kLetters.find(escape[0]);
  return letter == std::string_view::npos ? escape[0] : kMeanings[letter];
}

std::optional<std::string> ReadString(std::string_view& rest) {
  if (!Skip(rest, '"')) return std::nullopt;
  std::string text;
  while (!rest.empty()) {
    const char c = rest[0];
    rest.remove_prefix(1);
    if (c == '"') return ValidUtf8(text);
    text += c == '\\' && !rest.empty() ? ReadEscape(rest) : c;
  }
  return std::nullopt;
}

bool ReadItems(std::string_view& rest, MiValue& parent, int depth);

bool ReadValue(std::string_view& rest, MiValue& value, int depth) {
  const std::size_t start = rest.find_first_of("\"{[");
  if (start == std::string_view::npos || depth > kDeepestValue) return false;
  if (start > 0 && rest[start - 1] != '=') return false;
  if (start > 0) value.name = rest.substr(0, start - 1);
  rest.remove_prefix(start);
  if (rest[0] == '"') {
    const std::optional<std::string> text = ReadString(rest);
    value.text = text.value_or("");
    return text.has_value();
  }
  const char end = rest[0] == '{' ? '}' : ']';
  rest.remove_prefix(1);
  return Skip(rest, end) || (ReadItems(rest, value, depth + 1) && Skip(rest, end));
}

bool ReadItems(std::string_view& rest, MiValue& parent, int depth) {
  do {
    if (!ReadValue(rest, parent.items.emplace_back(), depth)) return false;
  } while (Skip(rest, ','));
  return true;
}

}  // namespace

const MiValue& MiValue::operator[](std::string_view key) const {
  static const MiValue kNothing;
  const auto found = std::ranges::find(items, key, &MiValue::name);
  return found == items.end() ? kNothing : *found;
}

bool MiReply::Add(std::string_view line) {
  std::string_view rest = Trim(line);
  if (rest.empty() || rest == "(gdb)" || Skip(rest, '=') || Skip(rest, '*')) return false;
  if (Skip(rest, '^')) {
    const std::string_view kind = rest.substr(0, rest.find(','));
    rest.remove_prefix(kind.size());
    if (Skip(rest, ',') && !(ReadItems(rest, results, 0) && rest.empty())) {
      results = {};
      error = "its answer could not be read";
    } else if (kind == "error") {
      error = results["msg"].text.empty() ? "it failed" : results["msg"].text;
    }
    return true;
  }
  const bool is_console = Skip(rest, '~');
  const auto text = is_console || Skip(rest, '&') ? ReadString(rest) : std::nullopt;
  (is_console ? console : log) += text ? *text : ValidUtf8(line) + "\n";
  return false;
}

std::string ConsoleCommand(std::string_view command) {
  std::string text = "-interpreter-exec console \"";
  for (const char c : command) {
    if (c == '"' || c == '\\' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

}  // namespace torchdog::gpu_stacks
