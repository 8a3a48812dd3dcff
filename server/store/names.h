// The table of names. A name is known by its StableHash, as it is in leases and histories.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "server/store/database.h"

namespace torchdog {

using NameId = std::uint32_t;

// Longer names are stored cut, because refusing one would hold up the rest of its journal.
inline constexpr std::size_t kLongestStoredName = 4096;

// `text` may be the name as it is stored, or whole.
std::optional<NameId> FindName(Database& db, std::string_view text);
std::string TextOfName(Database& db, NameId name);

// It remembers what it has added, so it must not outlive a rollback.
class Names {
 public:
  explicit Names(Database& db) : db_(db) {}

  NameId Add(std::string_view text);
  NameId Add(std::string_view text, std::uint64_t hash);

 private:
  Database& db_;
  boost::unordered_flat_map<std::uint64_t, NameId> known_;
};

}  // namespace torchdog
