// What keeps other web pages, open in a browser that can reach the server, from using it.
#pragma once

#include "server/http/message.h"

namespace torchdog::http {

// Needs only the header. Throws Refusal.
void GuardAgainstBrowsers(const Request& request, bool needs_tokens);

}  // namespace torchdog::http
