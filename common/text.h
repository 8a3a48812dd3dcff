// Small string helpers, most of them for text that came from a test and could hold anything.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace torchdog {

std::vector<std::string_view> Split(std::string_view text, char separator);
// Like Split on newlines, but a final newline does not start another line.
std::vector<std::string_view> Lines(std::string_view text);
std::string_view Trim(std::string_view text);
std::string_view LastLine(std::string_view text);  // That is not blank.
std::string_view Basename(std::string_view path);
std::string Uppercase(std::string text);  // ASCII only.

// The whole text must be the number, and the number must be finite.
std::optional<std::uint64_t> ParseUnsigned(std::string_view text, int base = 10);
std::optional<double> ParseDouble(std::string_view text);

// A text file's contents as UTF-8, without a byte order mark. Windows PowerShell writes UTF-16.
std::string DecodeText(std::string_view bytes);
// Spells out bytes that are not UTF-8, as "\xff". Protobuf and JSON accept the result.
std::string ValidUtf8(std::string_view bytes);
// Also drops colour codes and spells out control characters other than newline and tab.
// A terminal and XML accept the result.
std::string Printable(std::string_view bytes);
// Also turns newlines and tabs into spaces.
std::string OneLine(std::string_view bytes);
// With spaces for no-break spaces, which come from copying a web page.
std::string WithPlainSpaces(std::string_view text);
void AppendUtf8(std::string& text, char32_t code_point);

// At most `width` characters, with "..." standing for what was cut from the end.
std::string Ellipsize(std::string_view text, std::size_t width);
// "1 test", "2 tests".
std::string Plural(std::size_t count, std::string_view noun);
// One word for a POSIX shell.
std::string ShellQuote(std::string_view word);
// " Did you mean 'x'?" if one of `known` is close to `given`, else nothing.
std::string DidYouMean(std::string_view given, std::span<const std::string> known);

// The same on every machine and in every release: shards and stored history depend on it.
std::uint64_t StableHash(std::string_view bytes, std::uint64_t seed = 0);
std::uint64_t CombineHash(std::uint64_t seed, std::uint64_t value);

}  // namespace torchdog
