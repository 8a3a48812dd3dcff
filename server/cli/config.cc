#include "server/cli/config.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/error.h"
#include "common/settings.h"
#include "common/text.h"
#include "common/yaml.h"

namespace torchdog::server {
namespace {

std::string ToPath(const std::string& text) {
  if (text.empty()) throw UsageError("expected a path");
  return text;
}

std::string ToLogLevel(const std::string& text) {
  for (const char* level : {"debug", "info", "warning", "error"}) {
    if (Uppercase(level) == Uppercase(text)) return level;
  }
  throw UsageError("expected debug, info, warning or error");
}

// A bare "90" would be seconds, and retention would then delete everything.
Seconds ToRetention(const std::string& text) {
  if (ParseDouble(Trim(text))) throw UsageError("expected a duration with its unit, such as 90d");
  return ToDuration(text);
}

}  // namespace

std::string ConfigKey::Flag() const {
  std::string flag = "--" + name;
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string ConfigKey::Variable() const { return "TORCHDOG_SERVER_" + Uppercase(name); }

void ConfigKey::Apply(Config& config, const std::string& value, std::string_view source) const {
  try {
    set(config, value);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{} is '{}': {}", source, value, error.what()));
  }
}

const std::vector<ConfigKey>& ConfigKeys() {
  using Text = const std::string&;
  static const std::vector<ConfigKey> kKeys = {
      {"data", "DIR", "The folder of the database (default: torchdog-data)",
       [](Config& c, Text v) { c.data = ToPath(v); }},
      {"grpc", "HOST:PORT", "Where agents connect (default: 127.0.0.1:7878; port 0 picks one)",
       [](Config& c, Text v) { c.grpc = ToEndpoint(v); }},
      {"http", "HOST:PORT", "Where the HTTP API is (default: 127.0.0.1:7879)",
       [](Config& c, Text v) { c.http = ToEndpoint(v); }},
      {"tls_cert", "FILE", "Use TLS on both ports, with this PEM certificate and its chain",
       [](Config& c, Text v) { c.tls_cert = ToPath(v); }},
      {"tls_key", "FILE", "The certificate's private key",
       [](Config& c, Text v) { c.tls_key = ToPath(v); }},
      {"lease_timeout", "TIME", "Give a silent agent's work to others after this (default: 30s)",
       [](Config& c, Text v) { c.service.lease_timeout = ToDuration(v); }},
      {"expire", "TIME", "How long a cell waits while no runner can serve it (default: 1h)",
       [](Config& c, Text v) { c.service.expire = ToDuration(v); }},
      {"keep_passes", "TIME", "How long passing results are kept (default: 90d)",
       [](Config& c, Text v) { c.service.keep_passes = ToRetention(v); }},
      {"keep_incidents", "TIME", "How long incidents and failures are kept (default: 365d)",
       [](Config& c, Text v) { c.service.keep_incidents = ToRetention(v); }},
      {"log_level", "LEVEL", "debug, info (default), warning or error",
       [](Config& c, Text v) { c.log_level = ToLogLevel(v); }},
  };
  return kKeys;
}

void ApplyConfigYaml(Config& config, std::string_view text) {
  std::vector<std::string> names;
  std::ranges::transform(ConfigKeys(), std::back_inserter(names), &ConfigKey::name);
  const auto apply = [&](const std::string& name, const YAML::Node& value) {
    const std::string scalar = yaml::Scalar(value, name);
    try {
      std::ranges::find(ConfigKeys(), name, &ConfigKey::name)->Apply(config, scalar, name);
    } catch (const UsageError& error) {
      yaml::Fail(value, error.what());
    }
  };
  yaml::ForEachKey(yaml::Parse(text), "the file", names, apply);
}

void CheckConfig(const Config& config) {
  if (config.tls_cert.empty() != config.tls_key.empty()) {
    throw UsageError("TLS needs both --tls-cert and --tls-key");
  }
  if (config.service.keep_incidents < config.service.keep_passes) {
    using Days = std::chrono::duration<double, std::chrono::days::period>;
    throw UsageError(fmt::format("keep_incidents ({:g}d) is shorter than keep_passes ({:g}d)",
                                 Days(config.service.keep_incidents).count(),
                                 Days(config.service.keep_passes).count()));
  }
}

}  // namespace torchdog::server
