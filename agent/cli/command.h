// torchdog's subcommands.
#pragma once

#include "common/command_line.h"

namespace torchdog {

Command RunCommand();
Command ExecCommand();
Command DumpCommand();
Command ReportCommand();
Command ReproCommand();
Command DoctorCommand();
Command UploadCommand();

}  // namespace torchdog
