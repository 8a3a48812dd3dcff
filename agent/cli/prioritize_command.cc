#include <fmt/core.h>

#include "agent/cli/remote.h"
#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

int PrioritizeRun(const Arguments& arguments) {
  ExpectOperands(arguments, 2, 2, "prioritize KEY N");
  Remote remote(arguments);
  pb::PrioritizeRequest request;
  request.set_key(arguments.operands[0]);
  request.set_priority(ReadPriority(arguments.operands[1], "the priority"));
  const auto run = remote.client().Call<pb::Run>("Prioritize", request);
  remote.Show(run, fmt::format("The run {} has priority {}\n", OneLine(run.key()), run.priority()));
  return kExitGreen;
}

}  // namespace

Command PrioritizeCommand() {
  return {.name = "prioritize",
          .operands = "KEY N",
          .summary = "Set a run's priority. Free runners go to the highest",
          .examples = R"(  torchdog prioritize --server ci.example.com:7878 release-2.10 5
  torchdog prioritize nightly-20260531 -1)",
          .statuses = kRemoteStatuses,
          .flags = RemoteFlags(),
          .run = PrioritizeRun};
}

}  // namespace torchdog
