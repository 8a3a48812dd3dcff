#include <fmt/core.h>

#include "agent/cli/remote.h"
#include "common/error.h"
#include "common/names.h"
#include "common/text.h"

namespace torchdog {
namespace {

int DrainRunner(const Arguments& arguments) {
  ExpectOperands(arguments, 1, 1, "drain NAME");
  Remote remote(arguments);
  pb::DrainRequest request;
  request.set_name(arguments.operands[0]);
  request.set_undo(arguments.flags.contains("--undo"));
  request.set_reason(OneLine(arguments.Last("--reason")));
  const auto runner = remote.client().Call<pb::Runner>("Drain", request);
  remote.Show(runner, fmt::format("The runner {} is {}\n", OneLine(runner.name()),
                                  Name(runner.condition())));
  return kExitGreen;
}

}  // namespace

Command DrainCommand() {
  return {.name = "drain",
          .operands = "NAME",
          .summary = "Let a runner finish the tests it has started, and give it no more",
          .examples = R"(  torchdog drain --server ci.example.com:7878 mi300-4 --reason 'new driver'
  torchdog drain mi300-4 --undo)",
          .statuses = kRemoteStatuses,
          .flags = RemoteFlags({{"--reason", "TEXT", "Shown beside the runner"},
                                {"--undo", "", "Give it work again"}}),
          .run = DrainRunner};
}

}  // namespace torchdog
