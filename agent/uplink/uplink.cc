#include "agent/uplink/uplink.h"

#include <utility>

#include "common/error.h"

namespace torchdog {

Uplink::Uplink(EventLoop& loop, ServerAddress address)
    : loop_(loop), address_(std::move(address)), deadline_(loop) {}

void Uplink::Call(pb::UplinkRequest request, Callback done) {
  done_ = std::move(done);
  try {
    if (!helper_) Start();
  } catch (const MachineError& error) {
    return deadline_.Start(Seconds(0), [this, why = std::string(error.what())] { Fail(why); });
  }
  *request.mutable_address() = address_;
  helper_.value().link->Write(Framed(request));
  deadline_.Start(kCallDeadline * 1.5, [this] { Fail("the call to the server never ended"); });
}

void Uplink::Start() {
  helper_ = Helper::Start(loop_, kUplinkCommand);
  frames_ = {};
  helper_->output->Read([](std::string_view) {});
  const auto on_data = [this](std::string_view bytes) {
    frames_.Add(bytes);
    if (pb::UplinkReply reply; frames_.Next(reply)) Answer(reply);
  };
  helper_->link->Read(on_data, [this] {
    helper_.reset();
    if (busy()) Fail("the process that talks to the server died");
  });
}

void Uplink::Answer(const pb::UplinkReply& reply) {
  deadline_.Cancel();
  std::exchange(done_, {})(reply);
}

void Uplink::Fail(const std::string& why) {
  Dismiss();
  pb::UplinkReply reply;
  reply.set_error(why);
  Answer(reply);
}

void Uplink::Dismiss() {
  if (helper_) Kill(helper_->pid);
  helper_.reset();
}

}  // namespace torchdog
