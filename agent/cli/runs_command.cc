#include <fmt/core.h>

#include <ctime>

#include "agent/cli/remote.h"
#include "agent/report/fleet_text.h"
#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr std::uint64_t kRunsInPage = 100;

pb::RunList FetchRuns(Client& client, const Arguments& arguments) {
  const std::string text = arguments.Last("--limit", "20");
  const std::optional<std::uint64_t> limit = ParseUnsigned(text);
  if (!limit) throw UsageError(fmt::format("--limit is '{}': expected a whole number", text));

  pb::ListRunsRequest request;
  request.set_unfinished(arguments.flags.contains("--unfinished"));
  pb::RunList all;
  for (std::uint64_t left = *limit == 0 ? UINT64_MAX : *limit; left > 0;) {
    request.set_limit(static_cast<std::uint32_t>(std::min(left, kRunsInPage)));
    const auto page = client.Call<pb::RunList>("ListRuns", request);
    all.clear_next();
    all.MergeFrom(page);
    if (!page.has_next()) break;
    request.set_cursor(page.next());
    left -= std::min(left, static_cast<std::uint64_t>(page.runs_size()));
  }
  return all;
}

int ShowRuns(const Arguments& arguments) {
  const bool waits = arguments.flags.contains("--wait");
  ExpectOperands(arguments, waits ? 1 : 0, 1, waits ? "runs KEY --wait" : "runs [KEY]");
  Remote remote(arguments);
  if (arguments.operands.empty()) {
    const pb::RunList list = FetchRuns(remote.client(), arguments);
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
