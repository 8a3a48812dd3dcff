#include "server/fleet/fleet.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "common/version.h"
#include "server/fleet/matching.h"
#include "server/query/queries.h"
#include "server/store/refusal.h"

namespace torchdog {
namespace {

constexpr std::uint32_t kUsualRunners = 8;
// Merged attempts tell their sessions apart by 16 bits.
constexpr std::int64_t kMostSessions = 65'000;
constexpr Seconds kBetweenCellSurveys{1};
// For an upload that comes in several calls.
constexpr Seconds kKeepLoaded{2};

[[noreturn]] void RefuseThinned() {
  throw UsageError("the run is too old to add to: its passes have been deleted");
}

}  // namespace

Fleet::Fleet(Database& db, Tallies& tallies, const Options& options)
    : store_{db, tallies}, options_(options), dispatch_(store_, options.lease_timeout, now_) {
  for (const auto& [id] :
       db.Rows<RowId>("SELECT id FROM cells WHERE thinned = 0 AND finished_at IS NULL")) {
    Load(id);
  }
}

pb::SyncReply Fleet::Sync(const pb::SyncRequest& request) {
  CheckName("the session's id", request.session());
  pb::SyncReply reply;
  reply.set_interval_s(Interval().count());
  const auto known = store_.db.Row<RowId, Seat, bool>(
      R"(SELECT cell, seat, thinned FROM sessions JOIN cells ON cells.id = cell WHERE name = ?)",
      request.session());
  if (!known && request.first() != 0) return reply;
  if (known && std::get<bool>(*known)) RefuseThinned();
  if (!known) CheckEvents(request, 0);

  Loaded& loaded = Load(known ? std::get<RowId>(*known) : CellFor(request));
  Cell& cell = loaded.cell;
  const Seat seat = known ? std::get<Seat>(*known) : cell.Admit(request.events(0).run_started());
  const Session& session = cell.session(seat);
  loaded.wanted_at = now_;
  cell.Heard(seat, now_);
  reply.set_run(cell.facts().key);
  reply.set_stored(session.events);
  if (request.first() != session.events) return reply;
  if (session.presence == Session::Presence::kWhole && request.end() != request.first()) {
    throw UsageError("the journal is not sound: it goes on after its end");
  }
  if (known) CheckEvents(request, session.numbers.size());

  Cell::Call call = Cell::Call::kStay;
  if (request.pool().standing()) {
    call =
        dispatch_.CallFor(session.runner, cell,
                          request.pool().busy() ? std::vector<const Cell*>() : OpenMatrixCells());
  }
  cell.Sync(seat, request, call, now_, reply);
  reply.set_taken(true);
  reply.set_stored(session.events);
  return reply;
}

// Finds or makes the cell of a new session.
RowId Fleet::CellFor(const pb::SyncRequest& request) {
  Database& db = store_.db;
  CheckName("the run's key", request.run());
  const pb::RunStarted& started = request.events(0).run_started();
  Labels labels = ToLabels(started.labels());
  labels.erase("runner");

  // A folder may be uploaded to another run or server than the one whose matrix asked for it.
  const auto found = db.Row<RowId, bool, std::int64_t, bool>(
      R"(SELECT cells.id, thinned, (SELECT max(seat) + 1 FROM sessions WHERE cell = cells.id),
           cells.id = ?2 AND wanted IS NOT NULL AS assigned
         FROM cells JOIN runs ON runs.id = run LEFT JOIN variants ON variants.id = variant
         WHERE key = ?1 AND (assigned OR labels = ?3) ORDER BY assigned DESC, cells.id)",
      request.run(), started.cell(), JsonText(labels));
  if (!found) {
    const RowId run = AddRun(request.run());
    if (db.Value<std::size_t>("SELECT count(*) FROM cells WHERE run = ?", run) >= kMostCells) {
      throw UsageError(fmt::format("the run has {} variants, which is the limit", kMostCells));
    }
    return db.Insert(R"(INSERT INTO cells (run, variant, state, cut_short)
                        SELECT id, ?2, ?3, iif(cancelled, ?4, '') FROM runs WHERE id = ?1)",
                     run, AddVariant(labels), pb::STATE_WAITING, kCancelled);
  }
  const auto [id, thinned, sessions, assigned] = *found;
  if (thinned) RefuseThinned();
  if (sessions >= kMostSessions) {
    throw UsageError(fmt::format("this variant of the run has had {} sessions, which is the limit",
                                 kMostSessions));
  }
  if (!assigned) return id;

  Cell& cell = Load(id).cell;
  Cell::Facts& facts = cell.facts();
  if (const std::string why = Shortfall(labels, facts.wanted.value(), cell.SettledVariant());
      !why.empty()) {
    throw UsageError(why);
  }
  facts.variant = labels;
  db.Run("UPDATE cells SET variant = ? WHERE id = ?", AddVariant(labels), id);
  return id;
}

pb::PollReply Fleet::Poll(const pb::PollRequest& request) {
  pb::PollReply reply = dispatch_.Poll(request, OpenMatrixCells(), now_);
  reply.set_interval_s(std::min(Interval() * 2, options_.lease_timeout / 4).count());
  return reply;
}

pb::Run Fleet::Submit(const pb::SubmitRequest& request) {
  Database& db = store_.db;
  CheckName("the run's key", request.key());
  if (request.cells().empty()) throw UsageError("the matrix has no cells");
  if (!(request.expire_s() >= 0)) throw UsageError("expire_s must not be negative");
  std::set<std::string> known;
  const auto existing = db.Rows<std::string, bool>(
      "SELECT wanted, cancelled FROM cells JOIN runs ON runs.id = run WHERE key = ?",
      request.key());
  for (const auto& [wanted, cancelled] : existing) {
    if (cancelled) throw UsageError("the run with this key was cancelled; choose another key");
    known.insert(wanted);
  }
  std::vector<std::string> fresh;
  for (const pb::SubmitRequest::Demand& demand : request.cells()) {
    const Labels wanted = ToLabels(demand.wanted());
    CheckWanted(wanted);
    if (known.insert(JsonText(wanted)).second) fresh.push_back(JsonText(wanted));
    if (existing.size() + fresh.size() > kMostCells) {
      throw UsageError(fmt::format("a run may have up to {} cells", kMostCells));
    }
  }

  const RowId run = AddRun(request.key());
  if (existing.empty())
    db.Run("UPDATE runs SET priority = ? WHERE id = ?", request.priority(), run);
  for (const std::string& wanted : fresh) {
    Survey(Load(db.Insert(
        "INSERT INTO cells (run, wanted, expire_s, most_runners, state) VALUES (?, ?, ?, ?, ?)",
        run, wanted, request.expire_s(),
        request.most_runners() > 0 ? request.most_runners() : kUsualRunners, pb::STATE_WAITING)));
  }
  return ReadRun(db, run);
}

pb::Run Fleet::Cancel(const pb::RunRequest& request) {
  const RowId run = FindRun(store_.db, request.key());
  for (Loaded& loaded : std::views::values(cells_)) {
    if (loaded.cell.facts().run != run || loaded.cell.finished()) continue;
    store_.db.Run("UPDATE runs SET cancelled = 1 WHERE id = ?", run);
    loaded.cell.CutShort(kCancelled);
  }
  return ReadRun(store_.db, run);
}

pb::Run Fleet::Prioritize(const pb::PrioritizeRequest& request) {
  const RowId run = FindRun(store_.db, request.key());
  store_.db.Run("UPDATE runs SET priority = ? WHERE id = ?", request.priority(), run);
  for (Loaded& loaded : std::views::values(cells_)) {
    if (loaded.cell.facts().run == run) loaded.cell.facts().priority = request.priority();
  }
  return ReadRun(store_.db, run);
}

pb::Runner Fleet::Drain(const pb::DrainRequest& request) {
  dispatch_.Drain(request);
  return ReadRunner(store_.db, request.name());
}

pb::Activity Fleet::GetActivity(const pb::RunRequest& request) const {
  const RowId run = FindRun(store_.db, request.key());
  pb::Activity activity;
  for (const Loaded& loaded : std::views::values(cells_)) {
    if (loaded.cell.facts().run == run) loaded.cell.AddActivity(now_, activity);
  }
  return activity;
}

void Fleet::Tick(Seconds elapsed) {
  // Nobody is blamed for silence while the server itself could not run.
  now_ += std::min(elapsed, Seconds(1));
  const bool surveying = now_ >= next_survey_;
  if (surveying) next_survey_ = now_ + kBetweenCellSurveys;
  dispatch_.Tick(now_);

  std::uint64_t open = 0;
  std::uint64_t live = 0;
  for (Loaded& loaded : std::views::values(cells_)) {
    loaded.cell.Tick(now_, options_.lease_timeout);
    if (surveying) Survey(loaded);
    open += loaded.cell.finished() ? 0 : 1;
    live += loaded.cell.LiveSessions();
  }
  store_.tallies.open_cells = open;
  store_.tallies.live_sessions = live;
  std::erase_if(cells_, [&](const auto& entry) {
    const auto& [cell, wanted_at] = entry.second;
    return cell.finished() && cell.LiveSessions() == 0 && now_ - wanted_at > kKeepLoaded;
  });
  if (surveying) {
    Forget(store_.db, options_.retention, UnixTime(),
           [&](RowId id) { return cells_.contains(id); });
  }
}

// Says why a cell waits, and ends it if it waits in vain.
void Fleet::Survey(Loaded& loaded) {
  Cell& cell = loaded.cell;
  if (cell.finished() || cell.LiveSessions() > 0) return;
  const Dispatch::Prospect prospect =
      cell.facts().wanted
          ? dispatch_.ProspectOf(cell)
          : Dispatch::Prospect{Dispatch::Prospect::kUnserved, "every runner has left it"};
  if (prospect.kind == Dispatch::Prospect::kServed) loaded.wanted_at = now_;
  const Seconds expire = cell.facts().expire.value_or(options_.expire);
  if (prospect.kind == Dispatch::Prospect::kHopeless) {
    cell.CutShort(prospect.why);
  } else if (now_ - loaded.wanted_at > expire) {
    cell.CutShort(fmt::format("expired after {}: {}", FormatDuration(expire), prospect.why));
  } else {
    cell.ExplainWait(prospect.why);
  }
}

Fleet::Loaded& Fleet::Load(RowId id) {
  return cells_.try_emplace(id, store_, id, now_).first->second;
}

RowId Fleet::AddRun(const std::string& key) {
  const auto known = store_.db.Value<RowId>("SELECT id FROM runs WHERE key = ?", key);
  return known ? *known
               : store_.db.Insert("INSERT INTO runs (key, created_at) VALUES (?, ?)", key,
                                  UnixTime());
}

RowId Fleet::AddVariant(const Labels& labels) {
  const auto order = [&](const char* key) {
    return VersionOrder(labels.contains(key) ? labels.at(key) : "");
  };
  const std::string text = JsonText(labels);
  store_.db.Run("INSERT OR IGNORE INTO variants (labels, torch_order, rocm_order) VALUES (?, ?, ?)",
                text, order("torch"), order("rocm"));
  return store_.db.Value<RowId>("SELECT id FROM variants WHERE labels = ?", text).value();
}

std::vector<const Cell*> Fleet::OpenMatrixCells() const {
  std::vector<const Cell*> open;
  for (const Loaded& loaded : std::views::values(cells_)) {
    if (loaded.cell.facts().wanted && !loaded.cell.finished()) open.push_back(&loaded.cell);
  }
  return open;
}

// A small fleet is answered sooner. A large one makes about 500 calls a second.
Seconds Fleet::Interval() const {
  const Seconds fair(static_cast<double>(store_.tallies.live_sessions + store_.tallies.runners) /
                     500);
  return std::min(std::clamp(fair, Seconds(0.25), Seconds(1)), options_.lease_timeout / 4);
}

}  // namespace torchdog
