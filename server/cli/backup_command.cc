#include <fmt/core.h>

#include "common/error.h"
#include "server/cli/options.h"
#include "server/os/data_files.h"
#include "server/os/process.h"
#include "server/store/backup.h"
#include "server/store/database.h"

namespace torchdog::server {
namespace {

int BackUp(const Arguments& arguments) {
  if (arguments.operands.size() != 1 || arguments.operands.front().empty()) {
    throw UsageError("name one new file: torchdog-server backup FILE");
  }
  const std::string& destination = arguments.operands.front();
  const std::filesystem::path database = ExistingDatabase(LoadConfig(arguments));
  HoldStopSignals();  // Otherwise they would leave the draft behind.
  DraftFile draft(destination);
  try {
    CopyStore(database, draft.path(), [] { return !AwaitStopSignal(Seconds(0)).empty(); });
  } catch (const StoreError& error) {
    // SQLite names the database even when it is the copy's disk that is full.
    throw MachineError(fmt::format("cannot copy to {}: {}", destination, error.what()));
  }
  draft.Publish();
  fmt::print("Wrote {} ({} bytes).\n", destination, std::filesystem::file_size(destination));
  return kExitGreen;
}

}  // namespace

Command BackupCommand() {
  return {.name = "backup",
          .operands = "FILE",
          .summary = "Copy the database to a new file, whether or not a server is using it",
          .examples = "  torchdog-server backup /backups/torchdog-$(date +%F).db",
          .flags = DataFlags(),
          .run = BackUp};
}

}  // namespace torchdog::server
