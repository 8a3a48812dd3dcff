// Packs test results by column, so that a page can hold a whole nightly's.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "proto/view_api.pb.h"

namespace torchdog {

// Enough to keep the sheets few, and small enough to make one without much memory.
inline constexpr std::size_t kSheetRows = 20'000;

class SheetBuilder {
 public:
  struct Try {
    double duration_s = 0;
    double ended_s = 0;
    std::uint32_t session = 0;
    std::uint32_t worker = 0;
    std::string_view runner;
  };

  void AddTest(std::string_view id, pb::Outcome outcome, std::string_view message,
               const std::optional<Try>& last);
  // Of the test that was added last.
  void AddEarlier(pb::Outcome outcome, const Try& attempt);

  std::size_t size() const { return static_cast<std::size_t>(sheet_.rests_size()); }
  const pb::Sheet& sheet() const { return sheet_; }

 private:
  std::uint32_t LaneNumber(const Try& attempt);
  std::uint32_t MessageNumber(std::string_view message);

  pb::Sheet sheet_;
  std::string previous_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> lanes_;
  std::map<std::string, std::uint32_t> messages_;
};

}  // namespace torchdog
