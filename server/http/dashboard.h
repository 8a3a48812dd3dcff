// The dashboard's files, which are built into the program.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "server/http/message.h"

namespace torchdog::http {

// By route. None needs a token: they hold no data, and it is they that ask for one.
std::vector<std::pair<std::string, Response>> DashboardPages();

}  // namespace torchdog::http
