#include "server/fleet/dispatch.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <ranges>

#include "common/text.h"
#include "server/fleet/matching.h"
#include "server/store/refusal.h"

namespace torchdog {
namespace {

constexpr int kMostTries = 3;
constexpr std::size_t kMostRunners = 10'000;
constexpr std::size_t kLargestPoll = 64 << 10;
constexpr std::size_t kRoomForOffers = 128 << 20;
constexpr std::size_t kLongestReason = 1000;
// Runners in a cluster come and go under new names.
constexpr Seconds kRememberOffline = std::chrono::days(7);

std::string Brief(const std::string& text) { return Ellipsize(OneLine(text), kLongestReason); }

}  // namespace

bool Dispatch::Runner::IsTakenFrom(const std::string& caller) const {
  return online && !instance.empty() && instance != caller;
}

bool Dispatch::Runner::HasFailed(RowId at) const {
  return failures.contains(at) && failures.at(at).count >= kMostTries;
}

bool Dispatch::Runner::MayTry(RowId at, Seconds now) const {
  return !failures.contains(at) || (!HasFailed(at) && now >= failures.at(at).not_before);
}

const std::optional<std::string>& Dispatch::Runner::EnvironmentOf(const Cell& open) const {
  const std::optional<Labels>& variant = open.SettledVariant();
  const auto [found, is_new] = matches.try_emplace(open.facts().id);
  if (is_new || found->second.variant != variant) {
    found->second = {variant, EnvironmentFor(offer, open.facts().wanted.value(), variant)};
  }
  return found->second.environment;
}

Dispatch::Dispatch(Store& store, Seconds timeout, Seconds now)
    : store_(store), timeout_(timeout), now_(now) {
  for (const auto& [name, drained, blob, age_s] :
       store.db.Rows<std::string, std::optional<std::string>, Blob, double>(
           "SELECT name, drained, runner, ? - changed_at FROM runners", UnixTime())) {
    const auto stored = Unpacked<pb::Runner>(blob);
    const bool online = stored.condition() != pb::Runner::CONDITION_OFFLINE;
    runners_[name] = {
        .offer = stored.offer(),
        .offer_bytes = stored.offer().SpaceUsedLong(),
        .fault = stored.condition() == pb::Runner::CONDITION_UNHEALTHY ? stored.reason() : "",
        .drained = drained,
        .cell = stored.cell(),
        .run = stored.run(),
        .online = online,
        .heard = online ? now : now - Seconds(age_s),
        .saved = StableHash(Canonical(stored))};
  }
}

pb::PollReply Dispatch::Poll(const pb::PollRequest& request, Cells open, Seconds now) {
  const std::string& name = request.runner();
  CheckName("the runner's name", name);
  if (request.ByteSizeLong() > kLargestPoll)
    throw UsageError("a runner's offer may have up to 64 KiB");
  const auto known = runners_.find(name);
  // One that was killed and started again gets in once its old self has fallen silent.
  if (known != runners_.end() && known->second.IsTakenFrom(request.instance())) {
    throw Refusal(Refusal::kBusy,
                  fmt::format("another agent is connected as {}; give each its own name", name));
  }
  const bool has_new_offer =
      known == runners_.end() || Canonical(known->second.offer) != Canonical(request.offer());
  if (has_new_offer) MakeRoom(name, request.offer().SpaceUsedLong());
  Runner& runner = runners_[name];
  runner.instance = request.instance();
  if (!runner.online) spdlog::info("the runner {} has connected", name);
  if (runner.fault.empty() && !request.fault().empty()) {
    spdlog::warn("the runner {} is taken out: {}", name, Brief(request.fault()));
  }
  if (has_new_offer || runner.matches.size() > 2 * open.size()) runner.matches.clear();
  if (has_new_offer) {
    runner.offer = pb::Offer(request.offer());  // Plain assignment would keep the old one's memory.
    runner.offer_bytes = request.offer().SpaceUsedLong();
  }
  runner.fault = Brief(request.fault());
  runner.online = !request.leaving();
  runner.heard = now;
  const RowId last_cell = std::exchange(runner.cell, request.cell());

  const auto find = [&](RowId id) {
    return std::ranges::find(open, id, [](const Cell* cell) { return cell->facts().id; });
  };
  std::erase_if(runner.failures,
                [&](const auto& failed) { return find(failed.first) == open.end(); });
  // A failure is sent again if the reply is lost, and a job that is cancelled ends as one.
  if (const auto& failure = request.failure();
      request.has_failure() && failure.cell() == last_cell && find(last_cell) != open.end()) {
    Failures& failures = runner.failures[failure.cell()];
    failures = {failures.count + (failure.lasting() ? kMostTries : 1), Brief(failure.reason())};
    failures.not_before = now + failures.count * timeout_;
    spdlog::warn("the runner {} failed at cell {}: {}", name, failure.cell(), failures.last);
  }

  pb::PollReply reply;
  if (runner.cell != 0) {
    const auto own = find(runner.cell);
    reply.set_abandon(own == open.end() || runner.drained || !runner.EnvironmentOf(**own));
  } else if (const Cell* cell =
                 request.ready() && runner.IsFit() ? Choose(runner, open, 0) : nullptr) {
    const Cell::Facts& facts = cell->facts();
    runner.cell = facts.id;
    runner.run = facts.key;
    pb::PollReply::Assignment& assignment = *reply.mutable_assignment();
    assignment.set_run(facts.key);
    assignment.set_cell(facts.id);
    assignment.set_environment(runner.EnvironmentOf(*cell).value());
    const Labels wanted = Pinned(facts.wanted.value(), cell->SettledVariant());
    assignment.mutable_wanted()->insert(wanted.begin(), wanted.end());
  }
  Save(name, runner);
  return reply;
}

// Runners that are offline give way, the longest gone first. If that is not enough, none does.
void Dispatch::MakeRoom(const std::string& name, std::size_t offer_bytes) {
  std::size_t count = 1;
  std::size_t bytes = offer_bytes;
  for (const auto& [other, runner] : runners_) {
    if (other == name) continue;
    ++count;
    bytes += runner.offer_bytes;
  }
  const auto fits = [&] { return count <= kMostRunners && bytes <= kRoomForOffers; };
  if (fits()) return;

  std::vector<std::pair<Seconds, std::string>> gone;
  for (const auto& [other, runner] : runners_) {
    if (other != name && runner.MayBeForgotten()) gone.emplace_back(runner.heard, other);
  }
  std::ranges::sort(gone);
  std::size_t needed = 0;
  for (; needed < gone.size() && !fits(); ++needed) {
    --count;
    bytes -= runners_.at(gone[needed].second).offer_bytes;
  }
  if (count > kMostRunners) {
    throw UsageError(fmt::format("the server has {} runners, which is the limit", kMostRunners));
  }
  if (!fits()) throw UsageError("the runners' offers would take over 128 MiB, which is the limit");
  for (std::size_t i = 0; i < needed; ++i) Forget(runners_.find(gone[i].second));
}

Dispatch::Runners::iterator Dispatch::Forget(Runners::iterator runner) {
  store_.db.Run("DELETE FROM runners WHERE name = ?", runner->first);
  return runners_.erase(runner);
}

void Dispatch::Drain(const pb::DrainRequest& request) {
  CheckName("the runner's name", request.name());
  const auto found = runners_.find(request.name());
  if (found == runners_.end()) {
    throw Refusal(Refusal::kNotFound, fmt::format("there is no runner '{}'", request.name()));
  }
  Runner& runner = found->second;
  runner.drained = request.undo() ? std::nullopt : std::optional(Brief(request.reason()));
  runner.saved.reset();
  Save(found->first, runner);
}

void Dispatch::Tick(Seconds now) {
  now_ = now;
  for (auto& [name, runner] : runners_) {
    if (!runner.online || now - runner.heard <= timeout_) continue;
    spdlog::warn("the runner {} has fallen silent", name);
    runner.online = false;
    Save(name, runner);
  }
  for (auto it = runners_.begin(); it != runners_.end();) {
    const bool is_stale = it->second.MayBeForgotten() && now - it->second.heard > kRememberOffline;
    it = is_stale ? Forget(it) : std::next(it);
  }
  store_.tallies.runners = static_cast<std::uint64_t>(
      std::ranges::count_if(std::views::values(runners_), &Runner::online));
}

Cell::Call Dispatch::CallFor(const std::string& name, const Cell& cell, Cells open) const {
  const auto found = runners_.find(name);
  if (found == runners_.end()) return Cell::Call::kStay;
  if (found->second.drained) return Cell::Call::kLeave;
  return Choose(found->second, open, cell.facts().id) != nullptr ? Cell::Call::kLeaveIfIdle
                                                                 : Cell::Call::kStay;
}

Dispatch::Prospect Dispatch::ProspectOf(const Cell& cell) const {
  const RowId id = cell.facts().id;
  std::string unfit;
  std::string failed;
  std::string retrying;
  bool served = false;
  for (const auto& [name, runner] : runners_) {
    if (!runner.online) continue;
    if (runner.cell == id) return {Prospect::kServed, fmt::format("{} is setting up for it", name)};
    if (served || !runner.EnvironmentOf(cell)) continue;
    if (runner.HasFailed(id)) {
      failed = fmt::format("{} could not run it: {}", name, runner.failures.at(id).last);
    } else if (runner.IsFit() && !runner.MayTry(id, now_)) {
      retrying = fmt::format("{} will try again: {}", name, runner.failures.at(id).last);
    } else if (runner.IsFit()) {
      served = true;
    } else {
      unfit = fmt::format("no runner can serve it now: {} is {}", name,
                          runner.drained ? "drained" : "taken out: " + runner.fault);
    }
  }
  if (served) return {Prospect::kServed, "waiting for a runner to come free"};
  if (!retrying.empty()) return {Prospect::kServed, retrying};
  if (!unfit.empty()) return {Prospect::kUnserved, unfit};
  // A runner that has made a start on it before may only be away for a moment.
  if (!failed.empty()) return {cell.begun() ? Prospect::kUnserved : Prospect::kHopeless, failed};
  return {Prospect::kUnserved, "no runner can serve it"};
}

const Cell* Dispatch::Choose(const Runner& runner, Cells open, RowId except) const {
  std::map<RowId, std::size_t> crews;
  for (const Runner& other : std::views::values(runners_)) {
    if (other.online && other.cell != 0) ++crews[other.cell];
  }
  const auto rank = [&](const Cell* cell) {
    const Cell::Facts& facts = cell->facts();
    return std::tuple(-std::int64_t{facts.priority}, facts.run, crews[facts.id]);
  };
  const Cell* best = nullptr;
  for (const Cell* cell : open) {
    const RowId id = cell->facts().id;
    if (id != except && (best == nullptr || rank(cell) < rank(best)) && cell->WantsRunners() &&
        crews[id] < cell->facts().most_runners && runner.MayTry(id, now_) &&
        runner.EnvironmentOf(*cell)) {
      best = cell;
    }
  }
  return best;
}

void Dispatch::Save(const std::string& name, Runner& runner) {
  pb::Runner shown;
  shown.set_name(name);
  *shown.mutable_offer() = runner.offer;
  const bool busy = runner.online && runner.cell != 0;
  if (busy) {
    shown.set_cell(runner.cell);
    shown.set_run(runner.run);
  }
  shown.set_condition(busy ? pb::Runner::CONDITION_BUSY : pb::Runner::CONDITION_IDLE);
  if (runner.drained) {
    shown.set_condition(busy ? pb::Runner::CONDITION_DRAINING : pb::Runner::CONDITION_DRAINED);
    if (!runner.drained->empty()) shown.set_reason(*runner.drained);
  } else if (!runner.fault.empty()) {
    shown.set_condition(pb::Runner::CONDITION_UNHEALTHY);
    shown.set_reason(runner.fault);
  }
  if (!runner.online) shown.set_condition(pb::Runner::CONDITION_OFFLINE);
  const std::uint64_t hash = StableHash(Canonical(shown));
  if (std::exchange(runner.saved, hash) == hash) return;
  store_.db.Run("INSERT OR REPLACE INTO runners VALUES (?, ?, ?, ?)", name, runner.drained,
                Pack(shown), UnixTime());
}

}  // namespace torchdog
