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
constexpr std::size_t kLongestReason = 1000;
// Runners in a cluster come and go under new names.
constexpr Seconds kRememberOffline = std::chrono::days(7);

std::string Brief(const std::string& text) { return Ellipsize(OneLine(text), kLongestReason); }

}  // namespace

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
  for (const auto& [name, drained, blob] :
       store.db.Rows<std::string, std::optional<std::string>, Blob>(
           "SELECT name, drained, runner FROM runners")) {
    const auto stored = Unpacked<pb::Runner>(blob);
    runners_[name] = {
        .offer = stored.offer(),
        .fault = stored.condition() == pb::Runner::CONDITION_UNHEALTHY ? stored.reason() : "",
        .drained = drained,
        .cell = stored.cell(),
        .run = stored.run(),
        .online = stored.condition() != pb::Runner::CONDITION_OFFLINE,
        .heard = now,
        .saved = Canonical(stored)};
  }
}

pb::PollReply Dispatch::Poll(const pb::PollRequest& request, Cells open, Seconds now) {
  const std::string& name = request.runner();
  CheckName("the runner's name", name);
  if (request.ByteSizeLong() > kLargestPoll)
    throw UsageError("a runner's offer may have up to 64 KiB");
  if (runners_.size() >= kMostRunners && !runners_.contains(name)) {
    throw UsageError(fmt::format("the server has {} runners, which is the limit", kMostRunners));
  }
  Runner& runner = runners_[name];
  // One that was killed and started again gets in once its old self has fallen silent.
  if (runner.online && !runner.instance.empty() && runner.instance != request.instance()) {
    throw Refusal(Refusal::kBusy,
                  fmt::format("another agent is connected as {}; give each its own name", name));
  }
  runner.instance = request.instance();
  if (!runner.online) spdlog::info("the runner {} has connected", name);
  if (runner.fault.empty() && !request.fault().empty()) {
    spdlog::warn("the runner {} is taken out: {}", name, Brief(request.fault()));
  }
  if (runner.matches.size() > 2 * open.size() ||
      Canonical(runner.offer) != Canonical(request.offer())) {
    runner.matches.clear();
  }
  runner.offer = request.offer();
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

void Dispatch::Drain(const pb::DrainRequest& request) {
  CheckName("the runner's name", request.name());
  const auto found = runners_.find(request.name());
  if (found == runners_.end()) {
    throw Refusal(Refusal::kNotFound, fmt::format("there is no runner '{}'", request.name()));
  }
  Runner& runner = found->second;
  runner.drained = request.undo() ? std::nullopt : std::optional(Brief(request.reason()));
  runner.saved.clear();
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
  std::erase_if(runners_, [&](const auto& named) {
    if (named.second.drained || now - named.second.heard <= kRememberOffline) return false;
    store_.db.Run("DELETE FROM runners WHERE name = ?", named.first);
    return true;
  });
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
  const std::string bytes = Canonical(shown);
  if (std::exchange(runner.saved, bytes) == bytes) return;
  store_.db.Run("INSERT OR REPLACE INTO runners VALUES (?, ?, ?, ?)", name, runner.drained,
                Pack(shown), UnixTime());
}

}  // namespace torchdog
