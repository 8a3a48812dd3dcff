#include "agent/cli/remote.h"
#include "agent/report/fleet_text.h"
#include "common/error.h"

namespace torchdog {
namespace {

int CancelRun(const Arguments& arguments) {
  ExpectOperands(arguments, 1, 1, "cancel KEY");
  Remote remote(arguments);
  pb::RunRequest request;
  request.set_key(arguments.operands[0]);
  const auto run = remote.client().Call<pb::Run>("Cancel", request);
  remote.Show(run, FormatRun(run, remote.style()));
  return kExitGreen;
}

}  // namespace

Command CancelCommand() {
  return {.name = "cancel",
          .operands = "KEY",
          .summary = "End a run on a server. Its results so far are kept",
          .examples = "  torchdog cancel --server ci.example.com:7878 nightly-20260531",
          .statuses = kRemoteStatuses,
          .flags = RemoteFlags(),
          .run = CancelRun};
}

}  // namespace torchdog
