// Who may do what. Nothing is cached, so a token that another process makes or revokes counts from
// the next request. Any thread may call it.
#pragma once

#include <filesystem>
#include <mutex>
#include <string_view>

#include "server/service/service.h"
#include "server/store/database.h"

namespace torchdog {

class Access {
 public:
  // `exposed` is whether a port listens beyond loopback.
  Access(const std::filesystem::path& database, bool exposed);

  // True if it is exposed, or has ever had a token: revoking the last does not open the server.
  bool NeedsTokens();
  bool HasLiveToken();

  // `header` is the value of Authorization, or empty. Throws Refusal.
  void Authorize(std::string_view header, Role needed);

 private:
  std::mutex mutex_;
  Database db_;
  bool exposed_;
};

// The exception in flight, as a client is to hear of it.
Refusal CurrentRefusal();

}  // namespace torchdog
