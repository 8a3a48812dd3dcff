// Cuts text into lines, and takes from each what the CI system and the terminal added.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace torchdog::importer {

// Seconds since 1970. Zero is unknown.
using UnixTime = double;

// Takes an ISO 8601 or RFC 1123 time from the front of `text`. One without a zone is read as UTC.
std::optional<UnixTime> TakeTime(std::string_view& text);

struct Line {
  std::string_view text;  // Not blank, and without spaces at its end.
  UnixTime time = 0;
};

class LineSplitter {
 public:
  // Of a longer line, the middle is dropped. run_test.py lists a whole file's tests on one.
  static constexpr std::size_t kLongestLine = 4 << 20;

  explicit LineSplitter(std::function<void(const Line&)> visit) : visit_(std::move(visit)) {}

  void Add(std::string_view piece);
  void Finish();
  // Of the lines so far. It is the same however they were saved.
  std::uint64_t hash() const { return hash_; }

 private:
  void Keep(std::string_view part);
  void Emit(std::string_view raw);

  std::function<void(const Line&)> visit_;
  std::string unfinished_;
  std::uint64_t hash_ = 0;
};

// Without colour codes, other escape sequences, byte order marks and NULs, and with plain spaces.
std::string WithoutEscapes(std::string_view text);

}  // namespace torchdog::importer
