#include "common/names.h"
#include "common/version.h"
#include "server/query/page.h"
#include "server/store/codec.h"
#include "server/views/views.h"

namespace torchdog {
namespace {

constexpr int kMostVersions = 1000;

void AddTiles(Database& db, const std::string& order, pb::Nightly& to) {
  using Text = std::string;
  // SQLite takes the other columns from the row that has the maximum.
  for (const auto& [id, key, labels, state, status, reason, counts, started_at] :
       db.Rows<RowId, Text, Text, pb::State, std::optional<int>, Text, Text, std::int64_t>(
           R"(SELECT cells.id, key, labels, state, cells.status, cells.reason, counts, started_at
              FROM (SELECT cell, started_at, max((started_at << 24) + cell % (1 << 24))
                    FROM cells JOIN variants ON variants.id = variant
                    JOIN sessions ON cell = cells.id WHERE rocm_order = ? GROUP BY variant)
              JOIN cells ON cells.id = cell JOIN runs ON runs.id = run
              JOIN variants ON variants.id = variant ORDER BY torch_order, labels)",
           order)) {
    pb::Nightly::Tile& tile = *to.add_tiles();
    tile.set_run(key);
    tile.set_started_at(started_at);
    pb::Cell& cell = *tile.mutable_cell();
    cell.set_id(id);
    SetLabels(*cell.mutable_labels(), labels);
    cell.set_state(state);
    if (status) cell.set_status(*status);
    if (!reason.empty()) cell.set_reason(reason);
    for (const auto& [outcome, count] : ReadCounts(counts))
      (*cell.mutable_counts())[outcome] = count;
    for (const auto& [kind, count] : db.Rows<pb::Incident::Kind, std::uint64_t>(
             "SELECT kind, count(*) FROM incidents WHERE cell = ? GROUP BY kind", id)) {
      (*tile.mutable_incidents())[Name(kind)] = count;
    }
  }
}

}  // namespace

pb::NightlyList ListNightlies(Database& db, const pb::ListNightliesRequest& request) {
  const auto versions = [&](const std::optional<std::string>& from, std::size_t limit,
                            std::int64_t offset) {
    return db.Rows<std::string, std::string>(
        R"(SELECT rocm_order, labels ->> 'rocm' FROM variants
           WHERE (?1 IS NULL OR rocm_order <= ?1) AND id IN (SELECT variant FROM cells)
           GROUP BY rocm_order ORDER BY rocm_order DESC LIMIT ?2 OFFSET ?3)",
        from, limit, offset);
  };
  const Page page(request);
  auto rows =
      versions(request.has_from() ? std::optional(VersionOrder(request.from())) : std::nullopt,
               page.rows_to_read(), page.CursorOr(0));
  pb::NightlyList list;
  page.TrimByOffset(rows, list);
  for (const auto& [order, rocm] : rows) {
    pb::Nightly& nightly = *list.add_nightlies();
    nightly.set_rocm(rocm);
    AddTiles(db, order, nightly);
  }
  for (const auto& [order, rocm] : versions(std::nullopt, kMostVersions, 0))
    list.add_versions(rocm);
  return list;
}

}  // namespace torchdog
