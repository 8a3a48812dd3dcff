#include "agent/supervisor/run_quarantine.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "agent/report/quarantine_text.h"
#include "agent/supervisor/quarantine_history.h"
#include "common/quarantine/file.h"
#include "common/quarantine/scope.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr Seconds kWaitForQuarantine{10};

const pb::RunStarted& StartOf(const Run& run) { return run.ledger().runs().back().started; }

std::optional<pb::QuarantineList> AskForQuarantine(Run& run) {
  if (!run.upload()->trouble().empty()) return std::nullopt;
  const Seconds end =
      run.loop().Now() + std::min(kWaitForQuarantine, run.settings().server_timeout);
  std::optional<pb::UplinkReply> reply;
  pb::UplinkRequest request;
  request.mutable_quarantine();
  Uplink uplink(run.loop(), run.server().value());
  uplink.Call(request, [&](const pb::UplinkReply& given) {
    reply = given;
    run.Stop();
  });
  run.Await([&] { return run.loop().Now() >= end; });
  return reply && reply->error().empty() ? std::optional(reply->quarantine()) : std::nullopt;
}

void PointOutStale(Run& run, pb::QuarantineList list, const std::string& flag) {
  auto& entries = *list.mutable_entries();
  const Labels labels = run.ledger().Labels();
  for (auto one = entries.begin(); one != entries.end();) {
    one = quarantine::InScope(one->entry(), labels) ? std::next(one) : entries.erase(one);
  }
  const std::string stale = SummarizeStale(list);
  if (stale.empty()) return;
  run.console().Notice(
      fmt::format("in the quarantine, {}. See: torchdog quarantine check {}", stale, flag));
}

}  // namespace

RunQuarantine::RunQuarantine(const Settings& settings) {
  if (!settings.quarantine.empty()) file_ = ReadQuarantineFile(settings.quarantine);
}

std::string RunQuarantine::FileAsYaml() const { return quarantine::ToYaml(file_); }

void RunQuarantine::Enforce(Run& run) {
  if (run.server() && run.going()) Fetch(run);
  std::vector<quarantine::Entry> entries = file_;
  for (const pb::QuarantineStatus& status : server_.entries()) entries.push_back(status.entry());
  const bool can_skip = StartOf(run).command().empty();
  run.SetCoverage({std::move(entries), run.ledger().Labels(), StartOf(run).unix_time_s(),
                   can_skip ? ChooseProbes(run) : nullptr});
}

void RunQuarantine::Fetch(Run& run) {
  const std::optional<pb::QuarantineList> list = AskForQuarantine(run);
  server_ = list ? *list : RecallServerList(run.settings().server);
  if (!list) {
    run.console().Notice(server_.entries().empty()
                             ? "going on without the server's quarantine"
                             : "going on with the server's quarantine as it was last seen here");
    return;
  }
  try {
    SaveServerList(run.settings().server, server_);
  } catch (const MachineError& error) {
    run.console().Notice(fmt::format("the quarantine will not be remembered: {}", error.what()));
  }
}

// Machines that share a run have the same key, and so agree. A CI job may have no history to count.
quarantine::Coverage::Probes RunQuarantine::ChooseProbes(Run& run) const {
  if (const Probing probe = run.settings().probe; probe != Probing::kSome) {
    return [probe](const auto&, auto) { return probe == Probing::kAll; };
  }
  const std::string name = run.upload() != nullptr ? run.upload()->key() : StartOf(run).job_url();
  if (!name.empty()) {
    return [turn = StableHash(name)](const quarantine::Entry& entry, std::string_view test) {
      return quarantine::IsProbed(entry, test, turn);
    };
  }
  std::map<std::string, std::uint64_t> runs;
  for (std::size_t i = 0; const quarantine::Evidence& evidence : RecallEvidence(file_)) {
    runs[file_[i++].id()] = evidence.runs();
  }
  return [runs = std::move(runs)](const quarantine::Entry& entry, std::string_view test) {
    // Whoever has just added an entry expects to see its test skipped.
    const std::uint64_t turn = runs.at(entry.id());
    return (turn > 0 || quarantine::ProbeEvery(entry) == 1) &&
           quarantine::IsProbed(entry, test, turn);
  };
}

void RunQuarantine::Review(Run& run) const {
  const Settings& settings = run.settings();
  PointOutStale(run, server_, "--server " + ShellQuote(settings.server));
  if (file_.empty()) return;
  run.recorder().Flush();
  std::vector<quarantine::Evidence> evidence = RecallEvidence(file_);
  try {
    GatherRuns(run.folder(), run.ledger(), Quarantine(file_), evidence);
    SaveEvidence(file_, evidence);
  } catch (const std::runtime_error& error) {
    run.console().Notice(fmt::format("the quarantine will not be remembered: {}", error.what()));
  }
  pb::QuarantineList list = Assess(file_, evidence, StartOf(run).unix_time_s());
  if (run.ledger().runs().back().left_work_to_others) {
    for (pb::QuarantineStatus& status : *list.mutable_entries()) status.clear_unmatched();
  }
  PointOutStale(run, std::move(list), "--quarantine " + ShellQuote(settings.quarantine));
}

}  // namespace torchdog
