#include <fmt/core.h>

#include "agent/cli/paging.h"
#include "agent/report/verdict_text.h"
#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

int MarkUnstable(const Arguments& arguments) {
  pb::UnstableRequest request;
  request.set_reason(OneLine(arguments.Last("--reason")));
  request.set_undo(arguments.flags.contains("--undo"));
  const bool marks = request.undo() || !request.reason().empty();
  ExpectOperands(arguments, marks ? 1 : 0, SIZE_MAX, "unstable KEY=VALUE... --reason TEXT");
  for (const std::string& label : arguments.operands) {
    const std::size_t equals = label.find('=');
    if (equals == std::string::npos) {
      throw UsageError(fmt::format("'{}' is not a label, such as arch=gfx1151", OneLine(label)));
    }
    (*request.mutable_labels())[label.substr(0, equals)] = label.substr(equals + 1);
  }
  if (!marks && !arguments.operands.empty())
    throw UsageError("say why with --reason, or give --undo");
  Remote remote(arguments);
  const auto list =
      marks ? remote.client().Call<pb::UnstableList>("MarkUnstable", request)
            : FetchPages<pb::UnstableList>(remote, "ListUnstable", pb::PageRequest(), arguments, 0,
                                           &pb::UnstableList::mutable_unstable);
  remote.Show(list, FormatUnstable(list, remote.style()));
  return kExitGreen;
}

}  // namespace

Command UnstableCommand() {
  return {.name = "unstable",
          .operands = "[KEY=VALUE...]",
          .summary = "List the variants that cannot fail the gate, or mark those with some labels",
          .examples = R"(  torchdog unstable --server ci.example.com:7878
  torchdog unstable arch=gfx110X os=windows --reason 'Still being brought up'
  torchdog unstable arch=gfx110X os=windows --undo)",
          .statuses = kRemoteStatuses,
          .flags = RemoteFlags({{"--reason", "TEXT", "Why they are unstable"},
                                {"--undo", "", "Take back the mark with just these labels"}}),
          .run = MarkUnstable};
}

}  // namespace torchdog
