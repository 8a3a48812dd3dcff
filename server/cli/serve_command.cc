#include <fmt/core.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include "common/error.h"
#include "common/text.h"
#include "server/cli/options.h"
#include "server/http/http_server.h"
#include "server/os/data_files.h"
#include "server/os/process.h"
#include "server/rpc/rpc_server.h"
#include "server/store/schema.h"

namespace torchdog::server {
namespace {

constexpr Seconds kTick{0.25};
constexpr std::uint64_t kEnoughFiles = 4096;

void StartLog(const std::string& level) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt("server"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(spdlog::level::from_str(level));
}

// At any log level, because it is the only way to learn a port that was picked.
void Announce(const Endpoint& grpc, const Endpoint& http, bool tls) {
  const auto log = spdlog::default_logger()->clone("server");
  log->set_level(spdlog::level::info);
  log->info("listening: gRPC on {}, HTTP on {}://{}", grpc.Text(), tls ? "https" : "http",
            http.Text());
}

void CheckExposure(Access& access, const Config& config, const Endpoint& exposed) {
  if (!access.HasLiveToken()) {
    throw UsageError(
        fmt::format("{} is beyond loopback, which needs tokens, and there is no live one. Run:\n"
                    "  torchdog-server token create NAME --role admin --data {}",
                    exposed.Text(), ShellQuote(config.data)));
  }
  if (config.tls_cert.empty()) {
    spdlog::warn("{} is beyond loopback and has no TLS, so tokens cross the network in the clear",
                 exposed.Text());
  }
}

int Serve(const Arguments& arguments) {
  if (!arguments.operands.empty()) {
    throw UsageError(fmt::format("'{}' was not expected. A command goes before its options.",
                                 arguments.operands.front()));
  }
  const Config config = LoadConfig(arguments);
  CheckConfig(config);
  const Endpoint grpc = Resolved(config.grpc);
  const Endpoint http = Resolved(config.http);
  std::optional<TlsKeys> tls;
  if (!config.tls_cert.empty()) tls = LoadTlsKeys(config.tls_cert, config.tls_key);

  HoldStopSignals();
  StartLog(config.log_level);
  if (const std::uint64_t files = RaiseFileLimit(); files < kEnoughFiles) {
    spdlog::warn("only {} files may be open, and each connection is one; raise ulimit -Hn", files);
  }
  MakeDataFolder(config.data);
  const DataLock lock(config.data);
  Service service(DatabaseIn(config.data), config.service);
  const bool exposed = !IsLoopback(grpc.host) || !IsLoopback(http.host);
  Access access(DatabaseIn(config.data), exposed);
  if (exposed) CheckExposure(access, config, IsLoopback(grpc.host) ? http : grpc);

  RpcServer rpc_server(service, access, grpc, tls);
  HttpServer http_server(service, access, http, tls, [&] { return rpc_server.Metrics(); });
  spdlog::info("the data is in {}, and tokens are {}",
               std::filesystem::absolute(config.data).string(),
               access.NeedsTokens() ? "needed" : "not needed");
  Announce(rpc_server.endpoint(), http_server.endpoint(), tls.has_value());

  std::string signal;
  while ((signal = AwaitStopSignal(kTick)).empty()) rpc_server.Tick();
  rpc_server.StopAccepting();
  http_server.StopAccepting();
  spdlog::info("shutting down, on {}", signal);
  service.Stop();
  return kExitGreen;
}

}  // namespace

Command ServeCommand() {
  return {.name = "serve",
          .summary = "Serve until SIGTERM or SIGINT. This is what happens with no command",
          .examples = R"(  torchdog-server
  torchdog-server --config /etc/torchdog/server.yaml
  TORCHDOG_SERVER_LEASE_TIMEOUT=1m torchdog-server --data /var/lib/torchdog)",
          .flags = AllFlags(),
          .run = Serve};
}

}  // namespace torchdog::server
