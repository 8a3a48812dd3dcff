// A list of entries, and which of them covers a test.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string_view>
#include <vector>

#include "common/labels.h"
#include "common/quarantine/entry.h"
#include "common/quarantine/test_pattern.h"

namespace torchdog {

class Quarantine {
 public:
  struct Match {
    std::size_t entry;    // Its place in the list.
    std::size_t subject;  // Its place among that entry's Subjects.
  };

  Quarantine() = default;
  // The entries must have been through Normalize.
  explicit Quarantine(std::vector<quarantine::Entry> entries);

  const std::vector<quarantine::Entry>& entries() const { return entries_; }

  // The first entry that covers this failure or incident, or null. `test` is empty if none was
  // running. With no signature, only an entry that covers all of a test's failures will do.
  const quarantine::Entry* Find(std::string_view test, std::string_view signature,
                                const Labels& labels, std::int64_t time) const;

  // Every pattern and keyword that names the test, whatever its scope or expiry, in list order.
  std::vector<Match> Naming(std::string_view test) const;

 private:
  struct Pattern {
    Match place;
    quarantine::TestPattern pattern;
  };

  void Index(Match place, quarantine::TestPattern pattern);

  std::vector<quarantine::Entry> entries_;
  std::vector<Pattern> patterns_;
  // Hundreds of patterns meet each of a million ids, so each is filed under eight bytes of its
  // needle, and tried only on ids that have those.
  boost::unordered_flat_map<std::uint64_t, std::vector<std::size_t>> by_window_;
  std::vector<std::size_t> short_needles_;
  std::vector<std::size_t> for_any_test_;  // The entries that have only a signature.
};

}  // namespace torchdog
