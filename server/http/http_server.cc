#include "server/http/http_server.h"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <map>
#include <thread>

#include "server/http/crowd.h"
#include "server/http/network.h"
#include "server/http/parser.h"

namespace torchdog {
namespace {

using http::ConnectionId;
using http::Parser;
using http::Response;
using http::Router;

constexpr std::size_t kMostConnections = 256;
constexpr std::size_t kMostBytesHeld = 32 << 20;
// Each is for the whole step, so that a byte now and then does not renew it.
constexpr Seconds kHeaderTime{30};
constexpr Seconds kBodyTime{30};
constexpr Seconds kReplyTime{60};
constexpr Seconds kPartingTime{2};

Seconds SteadyNow() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace

struct Connection {
  ConnectionId id = 0;
  std::unique_ptr<http::Socket> socket;
  Parser parser;
  Router::Admission admission;
  bool idle = true;  // Its next header has not arrived.
};

// All but Stop runs on its thread.
class HttpServer::Impl {
 public:
  Impl(Service& service, Access& access, Endpoint& endpoint, const std::optional<TlsKeys>& tls,
       http::MetricSource metrics)
      : other_metrics_(std::move(metrics)),
        router_(service, access, [this] { return Metrics(); }),
        network_(endpoint, tls) {
    endpoint.port = network_.port();
    thread_ = std::jthread([this] {
      network_.Run([this](auto socket) { Welcome(std::move(socket)); }, [this] { Trim(); });
    });
  }

  void Stop() {
    network_.Post([this] {
      if (std::exchange(stopping_, true)) return;
      network_.StopAccepting();
      crowd_.CloseBy(SteadyNow() + kPartingTime);
      for (const auto& [id, connection] : connections_) {
        if (connection.idle) crowd_.AwaitClient(id, SteadyNow());
      }
      Trim();
    });
  }

 private:
  void Welcome(std::unique_ptr<http::Socket> socket) {
    Connection& connection = connections_[++last_id_];
    connection.id = last_id_;
    connection.socket = std::move(socket);
    AwaitRequest(connection);
    Trim();
  }

  void AwaitRequest(Connection& connection) {
    if (stopping_) return Close(connection.id);
    connection.idle = true;
    crowd_.AwaitClient(connection.id, SteadyNow() + kHeaderTime);
    Advance(connection);
  }

  void Advance(Connection& connection) {
    switch (connection.parser.Next()) {
      case Parser::Step::kMore:
        return connection.socket->Read([this, &connection](std::string_view bytes) {
          if (bytes.empty()) return Close(connection.id);
          connection.parser.Add(bytes);
          Advance(connection);
          Trim();
        });
      case Parser::Step::kHeader:
        return Admit(connection);
      case Parser::Step::kRequest:
        return Serve(connection);
      case Parser::Step::kFailed:
        return Reply(connection, connection.parser.failure(), false);
    }
  }

  void Admit(Connection& connection) {
    const http::Request& request = connection.parser.request();
    connection.idle = false;
    auto verdict = router_.Admit(request);
    if (const auto* refusal = std::get_if<Response>(&verdict)) {
      return Reply(connection, *refusal, false);
    }
    connection.admission = std::get<Router::Admission>(std::move(verdict));
    crowd_.AwaitClient(connection.id, SteadyNow() + kBodyTime, request.body_size);
    if (!request.expects_continue) return Advance(connection);
    connection.socket->Write("HTTP/1.1 100 Continue\r\n\r\n", [this, &connection](bool ok) {
      ok ? Advance(connection) : Close(connection.id);
    });
  }

  void Serve(Connection& connection) {
    crowd_.AwaitServer(connection.id);
    const std::string body = std::move(connection.parser.request().body);
    router_.Serve(connection.admission, body, [this, &connection](Response response) {
      network_.Post([this, &connection, response = std::move(response)] {
        Reply(connection, response, connection.parser.request().keep_alive && !stopping_);
        Trim();
      });
    });
  }

  void Reply(Connection& connection, const Response& response, bool keep_alive) {
    const http::Request& request = connection.parser.request();
    spdlog::debug("HTTP {} {}: {}", request.verb, http::Quoted(request.target), response.status);
    ++counts_[response.status];
    crowd_.AwaitClient(connection.id, SteadyNow() + kReplyTime, response.body.size());
    connection.socket->Write(Serialize(response, keep_alive, request.verb != "HEAD"),
                             [this, &connection, keep_alive](bool ok) {
                               if (!ok) return Close(connection.id);
                               keep_alive ? AwaitRequest(connection) : Part(connection);
                             });
  }

  // Closing with input unread would reset the connection, and the client could lose the reply.
  void Part(Connection& connection) {
    crowd_.AwaitClient(connection.id, SteadyNow() + kPartingTime);
    connection.socket->EndOutput();
    Discard(connection);
  }

  void Discard(Connection& connection) {
    connection.socket->Read([this, &connection](std::string_view bytes) {
      bytes.empty() ? Close(connection.id) : Discard(connection);
    });
  }

  void Close(ConnectionId id) {
    crowd_.Remove(id);
    connections_.erase(id);
  }

  // It may close any connection, so it comes last in a callback.
  void Trim() {
    while (const auto id = crowd_.Surplus(SteadyNow())) Close(*id);
    if (stopping_ && connections_.empty()) network_.Quit();
  }

  std::vector<Metric> Metrics() const {
    std::vector<Metric> metrics = other_metrics_();
    metrics.push_back({"torchdog_http_connections", Metric::kGauge, "Open HTTP connections.",
                       static_cast<double>(connections_.size())});
    for (const auto& [status, count] : counts_) {
      metrics.push_back({fmt::format(R"(torchdog_http_requests_total{{code="{}"}})", status),
                         Metric::kCounter, "HTTP requests that were answered.", count});
    }
    return metrics;
  }

  http::MetricSource other_metrics_;
  Router router_;
  http::Network network_;
  http::Crowd crowd_{kMostConnections, kMostBytesHeld};
  std::map<ConnectionId, Connection> connections_;
  ConnectionId last_id_ = 0;
  std::map<int, double> counts_;
  bool stopping_ = false;
  std::jthread thread_;
};

HttpServer::HttpServer(Service& service, Access& access, Endpoint endpoint,
                       const std::optional<TlsKeys>& tls, http::MetricSource metrics)
    : endpoint_(std::move(endpoint)),
      impl_(std::make_unique<Impl>(service, access, endpoint_, tls, std::move(metrics))) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only for want of memory.
HttpServer::~HttpServer() { impl_->Stop(); }

void HttpServer::StopAccepting() { impl_->Stop(); }

}  // namespace torchdog
