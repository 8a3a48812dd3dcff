#include "agent/uplink/upload.h"

#include <algorithm>
#include <utility>

#include "agent/uplink/uploader.h"

namespace torchdog {
namespace {

constexpr Seconds kShortestInterval{0.05};
constexpr Seconds kLongestInterval{5};

}  // namespace

Upload::Upload(EventLoop& loop, ServerAddress address, Recorder& recorder, Path journal,
               std::int64_t cell, Callbacks callbacks)
    : loop_(loop),
      recorder_(recorder),
      journal_(std::move(journal)),
      key_(KeyOf(recorder.ledger().runs().back().started)),
      cell_(cell),
      callbacks_(std::move(callbacks)),
      uplink_(loop, std::move(address)),
      next_(loop),
      heard_(loop.Now()) {
  Send();
}

void Upload::Hurry() {
  if (uplink_.busy()) {
    hurried_ = true;
  } else if (trouble_.empty()) {
    next_.Start(Seconds(0), [this] { Send(); });
  }
}

void Upload::Close() {
  pool_.reset();
  last_ = JudgementOf(recorder_.ledger());
  backoff_.Reset();
  hurried_ = true;
  if (!uplink_.busy()) Send();
}

void Upload::Send() {
  if (given_up_ || complete_) return;
  next_.Cancel();
  hurried_ = false;
  pb::UplinkRequest request;
  pb::SyncRequest& sync = *request.mutable_sync();
  sync.set_session(recorder_.ledger().runs().back().started.id());
  sync.set_run(key_);
  sync.set_cell(cell_);
  if (pool_) *sync.mutable_pool() = pool_->request();
  if (last_) *sync.mutable_last() = *last_;
  recorder_.Flush();
  request.set_journal(journal_);
  request.set_journal_end(recorder_.size());
  uplink_.Call(request, [this, sync](const pb::UplinkReply& reply) {
    reply.error().empty() ? OnReply(reply, sync) : OnFailure(reply);
  });
}

void Upload::OnReply(const pb::UplinkReply& reply, const pb::SyncRequest& asked) {
  if (!std::exchange(trouble_, {}).empty()) callbacks_.notice("the server is answering again");
  backoff_.Reset();
  ever_reached_ = true;
  heard_ = loop_.Now();
  stored_end_ = reply.stored_end();
  refusal_ = reply.sync().refusal();
  complete_ = asked.has_last() && !reply.partial();

  const Seconds interval =
      std::clamp(Seconds(reply.sync().interval_s()), kShortestInterval, kLongestInterval);
  next_.Start(reply.partial() || hurried_ ? Seconds(0) : interval, [this] { Send(); });
  if (reply.sync().cancelled()) callbacks_.cancelled();
  if (pool_ && reply.sync().has_pool()) pool_->reply(reply.sync().pool());
}

void Upload::OnFailure(const pb::UplinkReply& reply) {
  const bool is_news = std::exchange(trouble_, reply.error()).empty();
  if (reply.refused()) {
    refusal_ = reply.error();
    given_up_ = true;
    return;
  }
  if (is_news) callbacks_.notice(reply.error() + "; trying again");
  next_.Start(backoff_.Next(), [this] { Send(); });
}

}  // namespace torchdog
