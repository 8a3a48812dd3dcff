#include "common/display/sheet.h"

#include <algorithm>
#include <cmath>

#include "common/text.h"

namespace torchdog {
namespace {

constexpr std::size_t kSheetMessageWidth = 200;

// Only ASCII is shared, because a browser counts other characters differently.
std::size_t SharedPrefix(std::string_view a, std::string_view b) {
  const auto same = [](char x, char y) { return x == y && static_cast<unsigned char>(x) < 0x80; };
  return static_cast<std::size_t>(std::ranges::mismatch(a, b, same).in1 - a.begin());
}

float ToTenthsOfMs(double seconds) { return static_cast<float>(std::round(seconds * 1e4) / 1e4); }

}  // namespace

void SheetBuilder::AddTest(std::string_view id, pb::Outcome outcome, std::string_view message,
                           const std::optional<Try>& last) {
  const std::size_t shared = SharedPrefix(id, previous_);
  sheet_.add_shared(static_cast<std::uint32_t>(shared));
  sheet_.add_rests(std::string(id.substr(shared)));
  previous_ = id;
  sheet_.add_outcomes(outcome);
  sheet_.add_durations_s(last ? ToTenthsOfMs(last->duration_s) : 0);
  sheet_.add_lane_numbers(last ? LaneNumber(*last) : 0);
  sheet_.add_ended_s(last ? last->ended_s : 0);
  sheet_.add_message_numbers(MessageNumber(Trim(message)));
}

void SheetBuilder::AddEarlier(pb::Outcome outcome, const Try& attempt) {
  pb::Sheet::Earlier& earlier = *sheet_.add_earlier();
  earlier.set_row(static_cast<std::uint32_t>(size() - 1));
  earlier.set_outcome(outcome);
  earlier.set_duration_s(ToTenthsOfMs(attempt.duration_s));
  earlier.set_lane(LaneNumber(attempt));
  earlier.set_ended_s(attempt.ended_s);
}

std::uint32_t SheetBuilder::LaneNumber(const Try& attempt) {
  const auto [found, added] =
      lanes_.try_emplace({attempt.session, attempt.worker}, sheet_.lanes_size() + 1);
  if (added) {
    pb::Sheet::Lane& lane = *sheet_.add_lanes();
    lane.set_runner(std::string(attempt.runner));
    lane.set_session(attempt.session);
    lane.set_worker(attempt.worker);
  }
  return found->second;
}

std::uint32_t SheetBuilder::MessageNumber(std::string_view message) {
  if (message.empty()) return 0;
  const auto [found, added] = messages_.try_emplace(
      Ellipsize(OneLine(message.substr(0, message.find('\n'))), kSheetMessageWidth),
      sheet_.messages_size() + 1);
  if (added) sheet_.add_messages(found->first);
  return found->second;
}

}  // namespace torchdog
