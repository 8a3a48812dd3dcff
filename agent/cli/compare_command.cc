#include "agent/cli/paging.h"
#include "agent/report/verdict_text.h"
#include "common/error.h"

namespace torchdog {
namespace {

int ShowComparison(const Arguments& arguments) {
  ExpectOperands(arguments, 2, 2, "compare BASE KEY");
  const auto cell = [&](const std::string& flag) {
    return static_cast<std::int64_t>(ReadNumber(arguments.Last(flag, "0"), flag));
  };
  pb::CompareRequest request;
  request.set_base(arguments.operands[0]);
  request.set_key(arguments.operands[1]);
  request.set_base_cell(cell("--base-cell"));
  request.set_cell(cell("--cell"));
  Remote remote(arguments);
  const auto comparison = FetchPages<pb::Comparison>(remote, "CompareRuns", request, arguments, 200,
                                                     &pb::Comparison::mutable_changes);
  remote.Show(comparison, FormatComparison(comparison, remote.style()));
  return kExitGreen;
}

}  // namespace

Command CompareCommand() {
  return {.name = "compare",
          .operands = "BASE KEY",
          .summary = "Show the tests that fail, pass, slowed, vanished or are skipped since a run",
          .examples =
              R"(  torchdog compare --server ci.example.com:7878 nightly-20260530 nightly-20260531
  torchdog compare nightly-20260531 nightly-20260531 --base-cell 41 --cell 42)",
          .statuses = kRemoteStatuses,
          .flags = RemoteFlags({{"--base-cell", "ID", "Take only this cell of BASE"},
                                {"--cell", "ID", "Take only this cell of KEY"},
                                {"--limit", "N", "Show N tests (default: 200; 0: all)"}}),
          .run = ShowComparison};
}

}  // namespace torchdog
