#include <fmt/core.h>

#include <map>

#include "common/display/sheet.h"
#include "common/text.h"
#include "server/store/codec.h"
#include "server/store/names.h"
#include "server/store/refusal.h"
#include "server/views/views.h"

namespace torchdog {
namespace {

struct SheetSeat {
  std::string runner;
  double offset_s = 0;  // From the start of the cell's first session.
};

struct StoredTry {
  pb::Outcome outcome;
  SheetBuilder::Try attempt;
  std::string headline;
};

class CellTries {
 public:
  CellTries(Database& db, RowId cell) : db_(db), cell_(cell) {
    for (auto& [seat, runner, offset] : db.Rows<std::uint32_t, std::string, double>(
             "SELECT seat, runner, started_at - min(started_at) OVER () FROM sessions "
             "WHERE cell = ?",
             cell)) {
      seats_[seat] = {std::move(runner), offset};
    }
  }

  SheetBuilder::Try Of(std::uint32_t seat, std::uint32_t worker, double ended_ms, double ticks) {
    const SheetSeat& at = seats_[seat];
    return {ticks / kTicksPerSecond, at.offset_s + ended_ms / 1000, seat, worker, at.runner};
  }

  // Of the tests that did more than pass at once.
  std::map<NameId, std::vector<StoredTry>> Between(NameId after, NameId last) {
    std::map<NameId, std::vector<StoredTry>> tries;
    for (auto& [test, outcome, seat, worker, ended_ms, ticks, headline] :
         db_.Rows<NameId, pb::Outcome, std::uint32_t, std::uint32_t, double, double, std::string>(
             R"(SELECT test, outcome, seat, worker, ended_ms, duration, headline FROM attempts
                WHERE cell = ? AND test > ? AND test <= ? ORDER BY test, id)",
             cell_, after, last)) {
      tries[test].push_back({outcome, Of(seat, worker, ended_ms, ticks), std::move(headline)});
    }
    return tries;
  }

 private:
  Database& db_;
  RowId cell_;
  std::map<std::uint32_t, SheetSeat> seats_;
};

NameId SheetCursor(const std::string& cursor) {
  const std::optional<std::uint64_t> test = cursor.empty() ? 0 : ParseUnsigned(cursor);
  if (!test || !std::in_range<NameId>(*test)) {
    throw UsageError("cursor must be the `next` of an earlier reply");
  }
  return static_cast<NameId>(*test);
}

}  // namespace

pb::Sheet GetSheet(Database& db, const pb::SheetRequest& request) {
  using Text = std::string;
  if (!db.Value<RowId>("SELECT id FROM cells WHERE id = ?", request.cell())) {
    throw Refusal(Refusal::kNotFound, fmt::format("there is no cell {}", request.cell()));
  }
  const NameId after = SheetCursor(request.cursor());
  const auto rows = db.Rows<NameId, Text, pb::Outcome, std::optional<std::uint32_t>, std::uint32_t,
                            double, double, Text>(
      R"(SELECT test, (SELECT text FROM names WHERE id = test), outcome, seat, worker, ended_ms,
           duration, (SELECT text FROM names WHERE id = note)
         FROM results WHERE cell = ? AND test > ? ORDER BY test LIMIT ?)",
      request.cell(), after, kSheetRows);
  if (rows.empty()) return {};

  const NameId last = std::get<0>(rows.back());
  CellTries tries(db, request.cell());
  auto stored = tries.Between(after, last);
  SheetBuilder builder;
  for (const auto& [test, id, outcome, seat, worker, ended_ms, ticks, note] : rows) {
    const std::vector<StoredTry>& all = stored[test];
    std::string_view headline;
    for (const StoredTry& one : all) {
      if (!one.headline.empty()) headline = one.headline;
    }
    builder.AddTest(id, outcome, note.empty() ? headline : note,
                    seat ? std::optional(tries.Of(*seat, worker, ended_ms, ticks)) : std::nullopt);
    for (std::size_t i = 0; i + 1 < all.size(); ++i) {
      builder.AddEarlier(all[i].outcome, all[i].attempt);
    }
  }
  pb::Sheet sheet = builder.sheet();
  if (rows.size() == kSheetRows) sheet.set_next(std::to_string(last));
  return sheet;
}

}  // namespace torchdog
