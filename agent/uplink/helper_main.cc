#include "agent/os/system.h"
#include "agent/uplink/uplink.h"
#include "agent/uplink/uploader.h"
#include "common/error.h"

namespace torchdog {
namespace {

// Nobody is left to end this process, so it must be brief.
constexpr Seconds kTimeForLastWords{3};

class Messenger {
 public:
  pb::UplinkReply Carry(const pb::UplinkRequest& request) {
    pb::UplinkReply reply;
    try {
      if (!client_) client_.emplace(request.address());
      if (request.has_poll()) {
        *reply.mutable_poll() = client_->Call<pb::PollReply>("Poll", request.poll());
        return reply;
      }
      if (request.has_quarantine()) {
        *reply.mutable_quarantine() =
            client_->Call<pb::QuarantineList>("ListQuarantine", request.quarantine());
        return reply;
      }
      if (!uploader_) uploader_.emplace(*client_, request.journal(), 0);
      last_ = request.sync();
      *reply.mutable_sync() = uploader_->Step(request.sync(), request.journal_end());
      reply.set_partial(!uploader_->caught_up());
      reply.set_stored_end(uploader_->stored_end());
    } catch (const UsageError& error) {
      reply.set_refused(true);
      reply.set_error(error.what());
    } catch (const MachineError& error) {
      reply.set_error(error.what());
    }
    return reply;
  }

  // Others can then take over at once, and the server knows just which test was running.
  void ReportDeath() {
    if (!uploader_) return;
    last_.clear_pool();
    if (!last_.has_last()) {
      last_.mutable_last()->set_status(kExitIncomplete);
      last_.mutable_last()->set_reason("torchdog was killed");
    }
    const auto end = std::chrono::steady_clock::now() + kTimeForLastWords;
    try {
      do {
        uploader_->Step(last_, Uploader::kWholeJournal, end - std::chrono::steady_clock::now());
      } while (!uploader_->caught_up());
    } catch (const std::runtime_error&) {
      return;  // The server will notice the silence.
    }
  }

 private:
  std::optional<Client> client_;
  std::optional<Uploader> uploader_;
  pb::SyncRequest last_;
};

}  // namespace

int RunUplinkHelper() {
  SupervisorLink link("torchdog-uplink");
  PrepareProcess();
  Messenger messenger;
  for (pb::UplinkRequest request; link.Receive(request);) link.Send(messenger.Carry(request));
  // A supervisor that ends in good order kills this process first.
  messenger.ReportDeath();
  return kExitGreen;
}

}  // namespace torchdog
