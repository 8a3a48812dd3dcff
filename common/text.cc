#include "common/text.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numeric>

namespace torchdog {
namespace {

bool IsContinuation(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

struct Character {
  char32_t code_point;
  std::size_t length;
};

std::optional<Character> DecodeFirst(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return Character{lead, 1};
  if (lead < 0xC2 || lead > 0xF4) return std::nullopt;
  const std::size_t length = 2U + (lead >= 0xE0 ? 1U : 0U) + (lead >= 0xF0 ? 1U : 0U);
  if (bytes.size() < length) return std::nullopt;
  char32_t code_point = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if (!IsContinuation(bytes[i])) return std::nullopt;
    code_point = code_point << 6 | (static_cast<unsigned char>(bytes[i]) & 0x3FU);
  }
  const bool overlong =
      (length == 3 && code_point < 0x800) || (length == 4 && code_point < 0x10000);
  const bool surrogate = code_point >= 0xD800 && code_point <= 0xDFFF;
  if (overlong || surrogate || code_point > 0x10FFFF) return std::nullopt;
  return Character{code_point, length};
}

std::string SpellOutUnless(std::string_view bytes, bool (*keep)(char32_t)) {
  std::string text;
  text.reserve(bytes.size());
  while (!bytes.empty()) {
    const std::optional<Character> character = DecodeFirst(bytes);
    if (character && keep(character->code_point)) {
      text.append(bytes.substr(0, character->length));
      bytes.remove_prefix(character->length);
    } else {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
      bytes.remove_prefix(1);
    }
  }
  return text;
}

std::size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = diagonal + (a[i - 1] == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replace, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; (end = text.find(separator)) != std::string_view::npos;) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::vector<std::string_view> Lines(std::string_view text) {
  std::vector<std::string_view> lines = Split(text, '\n');
  if (lines.back().empty()) lines.pop_back();
  return lines;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string_view LastLine(std::string_view text) { return Trim(Split(Trim(text), '\n').back()); }

std::string_view Basename(std::string_view path) {
  return path.substr(path.find_last_of("/\\") + 1);
}

std::optional<std::uint64_t> ParseUnsigned(std::string_view text, int base) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

std::optional<double> ParseDouble(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  const bool whole = error == std::errc() && end == text.end();
  return whole && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::string DecodeText(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  const bool big_endian = bytes.starts_with("\xFE\xFF");
  if (!big_endian && !bytes.starts_with("\xFF\xFE")) return std::string(bytes);
  const auto unit = [&](std::size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return 0;
    const char32_t first = static_cast<unsigned char>(bytes[at]);
    const char32_t second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  constexpr char32_t kReplacement = 0xFFFD;
  std::string text;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2) {
    if ((unit(i) & 0xFC00) == 0xD800 && (unit(i + 2) & 0xFC00) == 0xDC00) {
      AppendUtf8(text, 0x10000 + ((unit(i) & 0x3FF) << 10) + (unit(i + 2) & 0x3FF));
      i += 2;
    } else {
      AppendUtf8(text, (unit(i) & 0xF800) == 0xD800 ? kReplacement : unit(i));
    }
  }
  return text;
}

std::string ValidUtf8(std::string_view bytes) {
  return SpellOutUnless(bytes, [](char32_t) { return true; });
}

std::string Printable(std::string_view bytes) {
  std::string text(bytes);
  if (bytes.find_first_of("\x1b\r") != std::string_view::npos) {
    static const RE2 kColour(R"(\x1b\[[0-9;]*[mK])", RE2::Latin1);
    static const RE2 kReturn(R"(\r+\n?)", RE2::Latin1);
    RE2::GlobalReplace(&text, kColour, "");
    RE2::GlobalReplace(&text, kReturn, "\n");
  }
  return SpellOutUnless(text, [](char32_t c) {
    const bool control = (c < 0x20 && c != '\n' && c != '\t') || (c >= 0x7F && c < 0xA0);
    return !control && c != 0xFFFE && c != 0xFFFF;
  });
}

std::string OneLine(std::string_view bytes) {
  std::string text = Printable(bytes);
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  return text;
}

std::string WithPlainSpaces(std::string_view text) {
  static const RE2 kNoBreakSpace(R"(\xc2\xa0)", RE2::Latin1);
  std::string plain(text);
  RE2::GlobalReplace(&plain, kNoBreakSpace, " ");
  return plain;
}

std::string Uppercase(std::string text) {
  for (char& c : text) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 'a' + 'A');
  }
  return text;
}

void AppendUtf8(std::string& text, char32_t code_point) {
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  int following = 1 + (code_point >= 0x800 ? 1 : 0) + (code_point >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xFF80U >> following) | (code_point >> (6 * following)));
  while (following-- > 0) {
    text += static_cast<char>(0x80 | ((code_point >> (6 * following)) & 0x3F));
  }
}

std::string Ellipsize(std::string_view text, std::size_t width) {
  const std::string dots(std::min<std::size_t>(width, 3), '.');
  std::size_t characters = 0;
  std::size_t cut = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (IsContinuation(text[i])) continue;
    if (characters + dots.size() <= width) cut = i;
    if (++characters > width) return std::string(text.substr(0, cut)) + dots;
  }
  return std::string(text);
}

std::string Plural(std::size_t count, std::string_view noun) {
  const std::string_view ending = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : ending);
}

std::string ShellQuote(std::string_view word) {
  static const RE2 kSafe(R"([\w@%+=:,./-]+)");
  std::string text(word);
  if (RE2::FullMatch(text, kSafe)) return text;
  RE2::GlobalReplace(&text, "'", R"('\\'')");
  return "'" + text + "'";
}

std::string DidYouMean(std::string_view given, std::span<const std::string> known) {
  constexpr std::size_t kLongestSlip = 1000;  // Comparing takes time, and this is no typo.
  if (given.size() > kLongestSlip) return "";
  const auto distance = [&](const std::string& name) { return EditDistance(given, name); };
  const auto closest = std::ranges::min_element(known, {}, distance);
  if (closest == known.end() || distance(*closest) > std::max<std::size_t>(2, given.size() / 3)) {
    return "";
  }
  return fmt::format(" Did you mean '{}'?", *closest);
}

std::uint64_t StableHash(std::string_view bytes, std::uint64_t seed) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return CombineHash(seed, hash);
}

std::uint64_t CombineHash(std::uint64_t seed, std::uint64_t value) {
  // SplitMix64's finaliser, so that the low bits are fit for a modulo.
  std::uint64_t hash = (seed * 0x9e3779b97f4a7c15) + value + 1;
  hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
  hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
  return hash ^ (hash >> 31);
}

}  // namespace torchdog
