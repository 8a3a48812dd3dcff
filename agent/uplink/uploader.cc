#include "agent/uplink/uploader.h"

#include <fmt/chrono.h>

#include <map>

#include "common/error.h"
#include "common/text.h"
#include "common/verdict.h"

namespace torchdog {
namespace {

constexpr Position kBatchBytes = 1 << 20;
// Half of what the server takes in one message.
constexpr std::size_t kLargestSnapshot = 16 << 20;

void Shrink(pb::Incident& incident) {
  if (incident.snapshot().ByteSizeLong() <= kLargestSnapshot) return;
  incident.clear_snapshot();
  incident.mutable_snapshot()->add_gaps("the snapshot is too large to upload; see the run folder");
}

}  // namespace

Uploader::Uploader(Client& client, const Path& journal, Position start)
    : client_(client), journal_(journal), start_(start), next_{.position = start} {}

pb::SyncReply Uploader::Step(pb::SyncRequest request, Position end, Seconds deadline) {
  Place place = next_;
  // Most events are these, and only a worker's latest says anything.
  std::map<WorkerId, int> phase_at;
  std::vector<pb::Event> events;
  bool ended = false;
  while (!ended && place.position - next_.position < kBatchBytes) {
    std::optional<pb::Event> event = Read(place, end);
    ended = !event;
    if (ended) break;
    if (event->has_incident()) Shrink(*event->mutable_incident());
    if (event->has_phase_started()) {
      phase_at[event->phase_started().worker()] = static_cast<int>(events.size());
    }
    events.push_back(std::move(*event));
  }
  for (int i = 0; pb::Event & event : events) {
    if (!event.has_phase_started() || phase_at[event.phase_started().worker()] == i) {
      *request.add_events() = std::move(event);
    }
    ++i;
  }
  request.set_first(next_.number);
  request.set_end(place.number);
  if (!ended) {
    request.clear_pool();
    request.clear_last();
  }

  caught_up_ = false;
  auto reply = client_.Call<pb::SyncReply>("Sync", request, deadline);
  if (reply.taken()) {
    sent_ += place.number - next_.number;
    next_ = place;
    caught_up_ = ended;
  } else {
    SkipTo(reply.stored());
  }
  return reply;
}

std::optional<pb::Event> Uploader::Read(Place& place, Position end) {
  Position after = place.position;
  std::optional<pb::Event> event = place.position < end ? journal_.Next(after) : std::nullopt;
  if (!event || (event->has_run_started() && place.number > 0)) return std::nullopt;
  place = {after, place.number + 1};
  return event;
}

// The server is ahead if a reply was lost, and behind if it was restored from a backup.
void Uploader::SkipTo(std::uint64_t number) {
  if (number < next_.number) next_ = {.position = start_};
  while (next_.number < number) {
    if (Read(next_, kWholeJournal)) continue;
    throw UsageError(fmt::format("the server already has {} of this journal, which has only {}",
                                 Plural(number, "event"), next_.number));
  }
}

std::string KeyOf(const pb::RunStarted& started) {
  if (!started.run_key().empty()) return started.run_key();
  return fmt::format("{:%Y%m%d-%H%M%S}-{}", fmt::gmtime(started.unix_time_s()),
                     started.id().substr(0, 6));
}

pb::Judgement JudgementOf(const Ledger& ledger) {
  const Verdict verdict = Judge(ledger);
  const std::optional<pb::RunFinished>& finished = ledger.runs().back().finished;
  const bool passed_on = finished && finished->command_status() != 0 &&
                         finished->ending() <= pb::RunFinished::ENDING_STOPPED;
  pb::Judgement judgement;
  judgement.set_status(passed_on ? kExitRed : verdict.status);
  judgement.set_reason(verdict.reason);
  return judgement;
}

}  // namespace torchdog
