// Everything that the server does, apart from speaking gRPC and HTTP. Any thread may call it.
#pragma once

#include <google/protobuf/message.h>

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "common/duration.h"
#include "server/store/refusal.h"

namespace torchdog {

// Each may do all that those before it may.
enum class Role { kRead, kRun, kAdmin };

struct ServiceOptions {
  Seconds lease_timeout{30};
  Seconds expire = std::chrono::hours(1);
  Seconds keep_passes = std::chrono::days(90);
  Seconds keep_incidents = std::chrono::days(365);
};

// Only the reply's type is known to whoever asked.
using Answer = std::variant<std::shared_ptr<const google::protobuf::Message>, Refusal>;

struct Metric {
  enum Type { kCounter, kGauge };
  std::string name;  // "torchdog_results_total"
  Type type;
  std::string help;
  double value;
};

class Service {
 public:
  // One call of proto/service.proto.
  struct Method {
    std::string name;
    Role role;
    std::string verb;  // "GET" or "POST". Empty if it has no HTTP route.
    std::string path;  // "/api/v1/runs/{key}", where `key` is a field of the request.
    std::string summary;
    const google::protobuf::Message* request;  // These two are the types' default instances.
    const google::protobuf::Message* reply;
  };

  static std::span<const Method> Methods();

  // Opens the database and resumes its open runs. Throws UsageError or StoreError.
  Service(const std::filesystem::path& database, const ServiceOptions& options);
  ~Service();

  // Never blocks, and checks no token. `done` is called exactly once, perhaps at once and on any
  // thread, and must not block. The answer to a change comes only when the change is on the disk.
  void Call(const Method& method, std::string request, std::function<void(Answer)> done);
  // Returns when every call has been answered. Later ones are refused as kBusy.
  void Stop();

  // Why changes cannot be stored now, or nothing.
  std::string Trouble() const;
  std::vector<Metric> Metrics() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace torchdog
