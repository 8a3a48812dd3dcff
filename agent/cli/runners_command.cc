#include <ctime>

#include "agent/cli/remote.h"
#include "agent/report/fleet_text.h"
#include "common/error.h"

namespace torchdog {
namespace {

int ShowRunners(const Arguments& arguments) {
  ExpectOperands(arguments, 0, 0, "runners");
  Remote remote(arguments);
  pb::RunnerList all;
  pb::PageRequest request;
  do {
    const auto page = remote.client().Call<pb::RunnerList>("ListRunners", request);
    all.mutable_runners()->MergeFrom(page.runners());
    request.set_cursor(page.next());
  } while (!request.cursor().empty());
  remote.Show(all, FormatRunners(all, std::time(nullptr), remote.style()));
  return kExitGreen;
}

}  // namespace

Command RunnersCommand() {
  return {.name = "runners",
          .summary = "List a server's standing agents, what they offer and what they are doing",
          .examples = "  torchdog runners --server ci.example.com:7878",
          .statuses = kRemoteStatuses,
          .flags = RemoteFlags(),
          .run = ShowRunners};
}

}  // namespace torchdog
