#include "agent/standing/poller.h"

#include <algorithm>
#include <utility>

#include "agent/standing/log.h"

namespace torchdog {
namespace {

constexpr Seconds kShortestPoll{0.05};
constexpr Seconds kLongestPoll{60};

}  // namespace

Poller::Poller(EventLoop& loop, ServerAddress address, const pb::PollRequest& status, Callback done)
    : status_(status), done_(std::move(done)), uplink_(loop, std::move(address)), next_(loop) {}

void Poller::Hurry() {
  hurried_ = true;
  if (!uplink_.busy()) next_.Start(Seconds(0), [this] { Send(); });
}

void Poller::Send() {
  hurried_ = false;
  pb::UplinkRequest request;
  *request.mutable_poll() = status_;
  uplink_.Call(request, [this, asked = status_](const pb::UplinkReply& reply) {
    OnReply(reply);
    done_(asked, reply);
  });
}

void Poller::OnReply(const pb::UplinkReply& reply) {
  const bool failed = !reply.error().empty();
  const bool is_news = failed != failing_ || reply.refused() != refused_;
  failing_ = failed;
  refused_ = reply.refused();
  Seconds pause{0};
  if (failed) {
    // A refusal at the start ends the agent, which says why.
    if (is_news && (ever_answered_ || !refused_)) LogWarning(reply.error() + "; trying again");
    pause = backoff_.Next();
  } else {
    if (!ever_answered_ || is_news) LogInfo("the server is answering");
    ever_answered_ = true;
    backoff_.Reset();
    pause = std::min(kLongestPoll, std::max(kShortestPoll, Seconds(reply.poll().interval_s())));
  }
  next_.Start(hurried_ ? Seconds(0) : pause, [this] { Send(); });
}

}  // namespace torchdog
