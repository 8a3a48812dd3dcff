#include "server/store/names.h"

#include <fmt/core.h>

#include "common/text.h"

namespace torchdog {
namespace {

// More than all of PyTorch's tests, in 16 MB.
constexpr std::size_t kMostKnown = 800'000;
constexpr std::string_view kCutMark = "...#";
constexpr std::size_t kHashDigits = 16;

std::optional<NameId> ByHash(Database& db, std::uint64_t hash) {
  return db.Value<NameId>("SELECT id FROM names WHERE hash = ?", hash);
}

std::string Cut(std::string_view text, std::uint64_t hash) {
  if (text.size() <= kLongestStoredName) return std::string(text);
  std::size_t end = kLongestStoredName - kCutMark.size() - kHashDigits;
  while ((text[end] & 0xc0) == 0x80) --end;  // Not inside a character.
  return fmt::format("{}{}{:016x}", text.substr(0, end), kCutMark, hash);
}

}  // namespace

std::optional<NameId> FindName(Database& db, std::string_view text) {
  if (const std::optional<NameId> whole = ByHash(db, StableHash(text))) return whole;
  const std::size_t mark = text.rfind(kCutMark);
  if (mark == std::string_view::npos) return std::nullopt;
  const auto hash = ParseUnsigned(text.substr(mark + kCutMark.size()), 16);
  return hash ? ByHash(db, *hash) : std::nullopt;
}

std::string TextOfName(Database& db, NameId name) {
  return db.Value<std::string>("SELECT text FROM names WHERE id = ?", name).value_or("");
}

NameId Names::Add(std::string_view text) { return Add(text, StableHash(text)); }

NameId Names::Add(std::string_view text, std::uint64_t hash) {
  if (const auto found = known_.find(hash); found != known_.end()) return found->second;
  if (known_.size() == kMostKnown) known_.clear();
  std::optional<NameId> id = ByHash(db_, hash);
  if (!id) {
    id = static_cast<NameId>(
        db_.Insert("INSERT INTO names (hash, text) VALUES (?, ?)", hash, Cut(text, hash)));
  }
  return known_[hash] = *id;
}

}  // namespace torchdog
