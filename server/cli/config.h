// The server's options. One table defines each for the command line, the environment and YAML.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "server/os/endpoint.h"
#include "server/service/service.h"

namespace torchdog::server {

struct Config {
  std::string data = "torchdog-data";
  Endpoint grpc{"127.0.0.1", 7878};
  Endpoint http{"127.0.0.1", 7879};
  std::string tls_cert;  // Empty for no TLS.
  std::string tls_key;
  ServiceOptions service;
  std::string log_level = "info";
};

struct ConfigKey {
  std::string name;  // As in YAML: "lease_timeout".
  std::string value_name;
  std::string help;
  // Throws UsageError, saying what was expected.
  std::function<void(Config&, const std::string&)> set;

  std::string Flag() const;      // "--lease-timeout"
  std::string Variable() const;  // "TORCHDOG_SERVER_LEASE_TIMEOUT"
  // As `set`, but the error names `source` and the value.
  void Apply(Config& config, const std::string& value, std::string_view source) const;
};

const std::vector<ConfigKey>& ConfigKeys();

// Throws UsageError, with the line.
void ApplyConfigYaml(Config& config, std::string_view text);
// Throws UsageError if options contradict each other.
void CheckConfig(const Config& config);

}  // namespace torchdog::server
