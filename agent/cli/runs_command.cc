#include <ctime>

#include "agent/cli/paging.h"
#include "agent/report/fleet_text.h"
#include "common/error.h"

namespace torchdog {
namespace {

int ShowRuns(const Arguments& arguments) {
  const bool waits = arguments.flags.contains("--wait");
  ExpectOperands(arguments, waits ? 1 : 0, 1, waits ? "runs KEY --wait" : "runs [KEY]");
  Remote remote(arguments);
  if (arguments.operands.empty()) {
    pb::ListRunsRequest request;
    request.set_unfinished(arguments.flags.contains("--unfinished"));
    const auto list = FetchPages<pb::RunList>(remote, "ListRuns", request, arguments, 20,
                                              &pb::RunList::mutable_runs);
    remote.Show(list, FormatRuns(list, std::time(nullptr), remote.style()));
    return kExitGreen;
  }
  pb::RunRequest request;
  request.set_key(arguments.operands[0]);
  if (waits) return remote.Follow(request.key(), "GetRun", request);
  const auto run = remote.client().Call<pb::Run>("GetRun", request);
  remote.Show(run, FormatRun(run, remote.style()));
  return kExitGreen;
}

}  // namespace

Command RunsCommand() {
  return {.name = "runs",
          .operands = "[KEY]",
          .summary = "List a server's runs, or show the cells and incidents of one",
          .examples = R"(  torchdog runs --server ci.example.com:7878
  torchdog runs nightly-20260531 --wait)",
          .statuses = kWaitStatuses,
          .flags = WaitFlags({{"--limit", "N", "List the newest N (default: 20; 0: all)"},
                              {"--unfinished", "", "List only those that are waiting or running"}}),
          .run = ShowRuns};
}

}  // namespace torchdog
