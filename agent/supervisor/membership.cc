#include "agent/supervisor/membership.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "common/text.h"

namespace torchdog {
namespace {

// Jobs that start together with their server should not each run the whole suite.
constexpr Seconds kFirstWait{15};

}  // namespace

bool ReachPool(Run& run) {
  const Settings& settings = run.settings();
  const Upload* upload = run.upload();
  if (upload == nullptr || settings.run.empty() || !run.going()) return false;
  const Seconds wait = std::min(kFirstWait, settings.server_timeout);
  run.Await([&] {
    return upload->ever_reached() || !upload->refusal().empty() ||
           (!upload->trouble().empty() && upload->silence() > wait);
  });
  if (!upload->refusal().empty()) {
    run.End(pb::RunFinished::ENDING_BAD_USAGE, upload->refusal());
  } else if (upload->ever_reached()) {
    if (settings.shard.count > 1)
      run.console().Notice("the server shares out the work, not --shard");
    return true;
  } else if (settings.cell != 0) {
    run.End(pb::RunFinished::ENDING_BROKEN, upload->trouble());
  } else if (run.going()) {
    run.console().Notice(fmt::format("with no server to share the work, running {} here",
                                     settings.shard.count > 1 ? "this --shard" : "all of it"));
  }
  return false;
}

Membership::Membership(Run& run, Scheduler& scheduler, History& history, std::size_t files,
                       const std::function<void()>& changed)
    : run_(run),
      upload_(*run.upload()),
      scheduler_(scheduler),
      history_(history),
      changed_(changed) {
  for (EntryId file = 0; file < files; ++file) names_[run.ledger().entries()[file].id] = file;
  scheduler_.SetSupply(Scheduler::Supply::kComing);
  Hand({}, scheduler_.Withdraw([](EntryId) { return true; }));
  upload_.SetPool({{.request = [this] { return Request(); },
                    .reply = [this](const pb::PoolReply& reply) { OnReply(reply); }}});
  upload_.Hurry();
}

void Membership::Listed(EntryId file, std::span<const TestPlan> tests) {
  File& state = files_[file];
  for (const TestPlan& test : tests) {
    state.tests[StableHash(run_.ledger().entries()[test.id].id)] = test.id;
  }
  const std::vector<pb::Batch> batches = std::exchange(state.awaiting_import, {});
  upload_.Hurry();
  if (batches.empty() || std::ranges::any_of(batches, &pb::Batch::whole)) return;

  // The worker that has imported the file goes on with the first batch.
  std::unordered_set<EntryId> others;
  for (const TestPlan& test : tests) others.insert(test.id);
  for (const EntryId test : Find(file, batches.front())) others.erase(test);
  Hand({}, scheduler_.Withdraw([&](EntryId test) { return others.contains(test); }));
  for (const pb::Batch& batch : std::span(batches).subspan(1)) Take(file, batch);
}

Order Membership::Vet(WorkerId worker, Order order) {
  const bool starts = order.kind == Order::kCollect || order.kind == Order::kRun;
  if (!starts || run_.ledger().entries()[order.file].id != careful_ || !upload_.trouble().empty()) {
    return order;
  }
  if (order.tests.size() > 1) {
    order = {
        .kind = Order::kRun, .file = order.file, .tests = {order.tests[0]}, .then = order.tests[1]};
  }
  const EntryId entry = order.tests.empty() ? order.file : order.tests.front();
  if (!announced_.contains(worker) || announced_[worker].first != entry) {
    pb::Event event;
    pb::PhaseStarted& started = *event.mutable_phase_started();
    started.set_worker(worker);
    started.set_phase(order.tests.empty() ? pb::PHASE_COLLECT : pb::PHASE_SETUP);
    started.set_entry(entry);
    run_.recorder().Record(std::move(event));
    announced_[worker] = {entry, run_.recorder().size()};
    upload_.Hurry();
  }
  return upload_.HasStored(announced_[worker].second) ? order : Order{};
}

void Membership::Update() {
  if (!upload_.refusal().empty()) run_.End(pb::RunFinished::ENDING_BAD_USAGE, upload_.refusal());
  const bool cut_off = !upload_.trouble().empty();
  if (cut_off && !closed_ && !scheduler_.Busy() && run_.going()) {
    closed_ = Elsewhere().empty();
    if (!closed_ && ServerIsGone()) GiveUp();
  }
  using enum Scheduler::Supply;
  scheduler_.SetSupply(closed_ ? kEnded : cut_off ? kStalled : kComing);
  if (run_.going() && ((!closed_ && scheduler_.Vacancies() > asked_.vacancies()) ||
                       (asked_.busy() && !scheduler_.Busy()))) {
    upload_.Hurry();
  }
}

void Membership::Leave() {
  if (run_.ending() >= pb::RunFinished::ENDING_CUT_OFF || run_.settings().cell != 0) return;
  leaving_ = true;
  upload_.Hurry();
  const bool ran_it_all = Elsewhere().empty();
  run_.Await([&] {
    return answered_ || !upload_.refusal().empty() || ServerIsGone() ||
           (ran_it_all && !upload_.trouble().empty());
  });
  if (!upload_.refusal().empty()) {
    run_.End(pb::RunFinished::ENDING_BAD_USAGE, upload_.refusal());
  } else if (!answered_ && !ran_it_all) {
    run_.End(pb::RunFinished::ENDING_CUT_OFF,
             "the server has gone, so the verdict of the whole run is not known");
  }
}

pb::PoolRequest Membership::Request() {
  pb::PoolRequest request;
  request.set_serial(asked_.serial() + 1);
  request.set_joins(!joined_);
  request.set_seen(joined_ ? seen_ : 0);
  request.set_standing(run_.settings().cell != 0);
  // A run that is ending has not dropped its tests, as an idle one would have. It will leave them.
  request.set_busy(scheduler_.Busy() || !run_.going());
  if (run_.going() && !closed_) {
    request.set_vacancies(static_cast<std::uint32_t>(scheduler_.Vacancies()));
  }
  if (leaving_) *request.mutable_leaving() = run_.finished();
  asked_ = request;
  if (!joined_) AddHoldings(request);
  return request;
}

void Membership::AddHoldings(pb::PoolRequest& request) const {
  std::map<EntryId, pb::Batch> batches;
  const auto& entries = run_.ledger().entries();
  for (const Ledger::Entry& entry : entries) {
    const bool is_test = &entries[entry.file] != &entry;
    if (is_test && !entry.elsewhere && entry.outcome == pb::OUTCOME_NOT_RUN) {
      batches[entry.file].set_file(entries[entry.file].id);
      batches[entry.file].add_tests(StableHash(entry.id));
    }
  }
  for (auto& [file, batch] : batches) *request.add_holding() = std::move(batch);
  for (const auto& [file, state] : files_) {
    request.mutable_holding()->Add(state.awaiting_import.begin(), state.awaiting_import.end());
  }
}

void Membership::OnReply(const pb::PoolReply& reply) {
  joined_ = !reply.join_again();
  if (!joined_) return upload_.Hurry();
  seen_ = asked_.seen() + static_cast<std::uint32_t>(reply.instructions_size());
  for (const pb::PoolReply::Instruction& instruction : reply.instructions()) {
    const auto file = names_.find(instruction.batch().file());
    if (file == names_.end()) continue;
    if (instruction.has_history()) history_.Borrow(file->first, instruction.history());
    instruction.recall() ? GiveBack(file->second, instruction.batch())
                         : Take(file->second, instruction.batch());
  }
  if (!reply.instructions().empty()) upload_.Hurry();
  careful_ = reply.careful();
  closed_ = closed_ || reply.closed();
  if (!reply.stop().empty()) run_.End(pb::RunFinished::ENDING_STOPPED, reply.stop());
  if (reply.has_outcome() && !std::exchange(answered_, true)) run_.SetSharedOutcome(reply);
  Update();
  if (changed_) changed_();
}

void Membership::Take(EntryId file, const pb::Batch& batch) {
  if (run_.ledger().entries()[file].collected) {
    std::vector<EntryId> tests = Find(file, batch);
    std::erase_if(tests, [&](EntryId test) { return !run_.ledger().entries()[test].elsewhere; });
    if (tests.empty()) return;
    Hand(tests, {});
    return scheduler_.Offer(file, tests);
  }
  std::vector<pb::Batch>& awaiting = files_[file].awaiting_import;
  if (awaiting.empty()) {
    Hand({&file, 1}, {});
    scheduler_.Offer(file, {});
  }
  awaiting.push_back(batch);
}

void Membership::GiveBack(EntryId file, const pb::Batch& batch) {
  // Such a file's tests must all have the one process.
  if (run_.settings().IsolationOf(batch.file()) == Isolation::kFile && !batch.whole()) return;
  if (!run_.ledger().entries()[file].collected) {
    // Its tests have no numbers yet, so a worker that is importing it keeps them until they have.
    if (!batch.whole() || scheduler_.Withdraw([&](EntryId id) { return id == file; }).empty())
      return;
    files_[file].awaiting_import.clear();
    return Hand({}, {&file, 1});
  }
  const std::vector<EntryId> found = Find(file, batch);
  const std::unordered_set<EntryId> wanted(found.begin(), found.end());
  Hand({}, scheduler_.Withdraw([&](EntryId test) { return wanted.contains(test); }));
}

// In the order that this machine collected them.
std::vector<EntryId> Membership::Find(EntryId file, const pb::Batch& batch) const {
  std::vector<EntryId> found;
  const auto& tests = files_.at(file).tests;
  if (batch.whole()) {
    for (const auto& [hash, test] : tests) found.push_back(test);
  }
  for (const std::uint64_t hash : batch.tests()) {
    if (const auto test = tests.find(hash); test != tests.end()) found.push_back(test->second);
  }
  std::ranges::sort(found);
  return found;
}

void Membership::Hand(std::span<const EntryId> taken, std::span<const EntryId> given) {
  if (taken.empty() && given.empty()) return;
  pb::Event event;
  event.mutable_handover()->mutable_taken()->Add(taken.begin(), taken.end());
  event.mutable_handover()->mutable_given()->Add(given.begin(), given.end());
  run_.recorder().Record(std::move(event));
}

bool Membership::ServerIsGone() const {
  return !upload_.trouble().empty() && upload_.silence() > run_.settings().server_timeout;
}

std::vector<EntryId> Membership::Elsewhere() const {
  std::vector<EntryId> found;
  for (EntryId id = 0; const Ledger::Entry& entry : run_.ledger().entries()) {
    if (entry.elsewhere) found.push_back(id);
    ++id;
  }
  return found;
}

// Nobody can say whether others ran the rest, so the report shows it as not run.
void Membership::GiveUp() {
  const std::vector<EntryId> rest = Elsewhere();
  const auto files = static_cast<std::size_t>(std::ranges::count_if(
      rest, [&](EntryId id) { return run_.ledger().entries()[id].file == id; }));
  Hand(rest, {});
  run_.End(
      pb::RunFinished::ENDING_CUT_OFF,
      fmt::format("the server has been gone for {} (--server-timeout); not run here: {} and {}",
                  FormatDuration(run_.settings().server_timeout), Plural(files, "whole file"),
                  Plural(rest.size() - files, "other test")));
}

}  // namespace torchdog
