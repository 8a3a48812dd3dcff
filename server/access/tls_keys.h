#pragma once

#include <string>

namespace torchdog {

// What both ports show to clients, in PEM form.
struct TlsKeys {
  std::string certificates;  // The server's, and then any intermediate authorities'.
  std::string key;
};

// Throws UsageError unless they could serve a client. gRPC would only say that it cannot listen.
TlsKeys LoadTlsKeys(const std::string& certificate_file, const std::string& key_file);

}  // namespace torchdog
