#include <fmt/chrono.h>

#include "agent/cli/options.h"
#include "agent/cli/remote.h"
#include "agent/os/file.h"
#include "agent/report/fleet_text.h"
#include "common/error.h"
#include "common/matrix.h"
#include "common/text.h"

namespace torchdog {
namespace {

std::string MakeUpKey() {
  return fmt::format("{:%Y%m%d-%H%M%S}-{}", fmt::gmtime(std::time(nullptr)),
                     RandomToken().substr(0, 6));
}

int SubmitMatrix(const Arguments& arguments) {
  ExpectOperands(arguments, 1, 1, "submit MATRIX.yaml");
  Remote remote(arguments);
  pb::SubmitRequest request = ParseFile(arguments.operands[0], ParseMatrix);
  if (!remote.settings().run.empty()) request.set_key(remote.settings().run);
  if (arguments.flags.contains("--priority")) {
    request.set_priority(ReadPriority(arguments.Last("--priority"), "--priority"));
  }
  if (arguments.flags.contains("--dry-run")) {
    remote.Show(request, FormatMatrix(request, remote.style()));
    return kExitGreen;
  }

  if (request.key().empty()) request.set_key(MakeUpKey());
  if (arguments.flags.contains("--wait")) return remote.Follow(request.key(), "Submit", request);
  const auto run = remote.client().Call<pb::Run>("Submit", request);
  remote.Show(run, FormatRun(run, remote.style()));
  return kExitGreen;
}

}  // namespace

Command SubmitCommand() {
  return {
      .name = "submit",
      .operands = "MATRIX.yaml",
      .summary = "Have standing agents run a matrix of suites, architectures and versions",
      .examples = R"(  torchdog submit --server ci.example.com:7878 --wait nightly.yaml
  torchdog submit --dry-run nightly.yaml)",
      .statuses = kWaitStatuses,
      .flags = WaitFlags({{"--run", "KEY", "The run's key (default: the file's, else a new one)"},
                          {"--priority", "N", "Higher goes first (default: the file's, else 0)"},
                          {"--dry-run", "", "Only list the cells. This needs no server"}}),
      .run = SubmitMatrix};
}

}  // namespace torchdog
