#include "agent/gpu/gpu_call.h"

#include <utility>

#include "common/error.h"
#include "common/text.h"

namespace torchdog {

void GpuCall::Ask(const pb::GpuRequest& request, Seconds budget, Callback done) {
  done_ = std::move(done);
  try {
    if (!helper_) Start(request);
  } catch (const MachineError& error) {
    pb::GpuReply reply;
    reply.set_untested(error.what());
    deadline_.Start(Seconds(0), [this, reply] { Answer(reply); });
    return;
  }
  helper_.value().link->Write(Framed(request));
  deadline_.Start(budget,
                  [this, budget] { Fail("it did not answer in " + FormatDuration(budget)); });
}

pb::GpuReply GpuCall::Await(EventLoop& loop, const pb::GpuRequest& request, Seconds budget) {
  pb::GpuReply answer;
  GpuCall call(loop);
  call.Ask(request, budget, [&](pb::GpuReply reply) {
    answer = std::move(reply);
    loop.Stop();
  });
  loop.RunUnlessCancelled();
  return answer;
}

void GpuCall::Start(const pb::GpuRequest& request) {
  helper_ = Helper::Start(loop_, kGpuCommand, Helper::Streams::kMerged, request.preload());
  frames_ = {};
  last_words_.clear();
  helper_->output->Read([this](std::string_view bytes) { last_words_ = OneLine(LastLine(bytes)); });
  const bool stays = request.task() == pb::GpuRequest::TASK_USAGE;
  const auto on_data = [this, stays](std::string_view bytes) {
    frames_.Add(bytes);
    pb::GpuReply reply;
    if (!frames_.Next(reply)) return;
    if (!stays) Dismiss();
    Answer(std::move(reply));
  };
  helper_->link->Read(on_data, [this] {
    helper_.value().output->Drain();
    helper_.reset();
    if (busy()) {
      Fail("the runtime crashed" + (last_words_.empty() ? "" : ": " + last_words_));
    }
  });
}

void GpuCall::Answer(pb::GpuReply reply) {
  deadline_.Cancel();
  std::exchange(done_, {})(std::move(reply));
}

void GpuCall::Fail(const std::string& why) {
  Dismiss();
  pb::GpuReply reply;
  reply.set_failure(why);
  Answer(std::move(reply));
}

void GpuCall::Dismiss() {
  if (helper_) Kill(helper_->pid);
  helper_.reset();
}

}  // namespace torchdog
