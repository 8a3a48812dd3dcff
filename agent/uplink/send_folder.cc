#include "agent/uplink/send_folder.h"

#include <fmt/core.h>

#include <thread>

#include "agent/uplink/uploader.h"
#include "common/backoff.h"
#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

// Enough for a server that is busy or restarting. A person can try again after that.
constexpr int kMostTries = 6;

struct Part {
  Position start = 0;
  pb::SyncRequest request;
};

pb::SyncReply SendAll(Uploader& uploader, const pb::SyncRequest& request) {
  Backoff backoff;
  for (int tries = 1;;) {
    try {
      pb::SyncReply reply = uploader.Step(request, Uploader::kWholeJournal);
      if (uploader.caught_up()) return reply;
      tries = 1;
    } catch (const MachineError&) {
      if (++tries > kMostTries) throw;
      std::this_thread::sleep_for(backoff.Next());
    }
  }
}

}  // namespace

std::vector<std::string> SendFolder(Client& client, const RunFolder& folder,
                                    const std::string& key) {
  std::vector<Part> parts;
  Ledger ledger;
  const auto judge = [&] {
    if (!parts.empty()) *parts.back().request.mutable_last() = JudgementOf(ledger);
  };
  const std::uint64_t lost =
      JournalReader(folder.Journal()).ForEach([&](const pb::Event& event, Position position) {
        if (event.has_run_started()) {
          judge();
          ledger = {};
          pb::SyncRequest& request = parts.emplace_back(position).request;
          request.set_session(event.run_started().id());
          request.set_run(key.empty() ? KeyOf(event.run_started()) : key);
        }
        ledger.Apply(event, position);
      });
  judge();

  std::vector<std::string> lines;
  if (lost > 0) {
    lines.push_back(fmt::format("the journal is torn or damaged: its last {} could not be read",
                                Plural(lost, "byte")));
  }
  for (const auto& [start, request] : parts) {
    Uploader uploader(client, folder.Journal(), start);
    const pb::SyncReply reply = SendAll(uploader, request);
    lines.push_back(
        fmt::format("{} in the run {}", uploader.sent() > 0 ? "stored" : "already", reply.run()));
    if (!reply.refusal().empty())
      lines.push_back("it was left out of the pool: " + reply.refusal());
  }
  std::error_code ignored;
  std::filesystem::remove(folder.Unsent(), ignored);
  return lines;
}

}  // namespace torchdog
