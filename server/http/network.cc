#include "server/http/network.h"

#include <fmt/core.h>

#include <array>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <tuple>
#include <utility>

#include "common/error.h"

namespace torchdog::http {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;
// The default executor is a polymorphic one, which is slow to compile.
using Executor = asio::io_context::executor_type;
using TcpSocket = asio::basic_stream_socket<tcp, Executor>;
using Completion = std::function<void(const error_code&, std::size_t)>;

class AsioSocket : public Socket {
 public:
  AsioSocket(TcpSocket socket, asio::ssl::context* tls)
      : state_(std::make_shared<State>(std::move(socket))) {
    error_code ignored;
    std::ignore = state_->socket.set_option(tcp::no_delay(true), ignored);
    if (tls != nullptr) state_->tls.emplace(state_->socket, *tls);
  }
  AsioSocket(const AsioSocket&) = delete;
  AsioSocket& operator=(const AsioSocket&) = delete;
  ~AsioSocket() override {
    error_code ignored;
    std::ignore = state_->socket.close(ignored);
  }

  void Read(std::function<void(std::string_view)> done) override {
    const Completion completion = [state = state_, done](const error_code& error,
                                                         std::size_t size) {
      if (state->socket.is_open()) done({state->input.data(), error ? 0 : size});
    };
    if (!state_->tls)
      return state_->socket.async_read_some(asio::buffer(state_->input), completion);
    const auto read = [state = state_, completion](const error_code& error) {
      if (error) return completion(error, 0);
      state->tls->async_read_some(asio::buffer(state->input), completion);
    };
    if (std::exchange(greeted_, true)) return read({});
    state_->tls->async_handshake(asio::ssl::stream_base::server, read);
  }

  void Write(std::string bytes, std::function<void(bool)> done) override {
    const auto output = std::make_shared<std::string>(std::move(bytes));
    const Completion completion = [state = state_, output, done](const error_code& error,
                                                                 std::size_t /*size*/) {
      if (state->socket.is_open()) done(!error);
    };
    if (state_->tls) {
      asio::async_write(*state_->tls, asio::buffer(*output), completion);
    } else {
      asio::async_write(state_->socket, asio::buffer(*output), completion);
    }
  }

  // Every response gives its length, so TLS's own farewell would add nothing.
  void EndOutput() override {
    error_code ignored;
    std::ignore = state_->socket.shutdown(tcp::socket::shutdown_send, ignored);
  }

 private:
  // An operation in progress keeps this alive.
  struct State {
    explicit State(TcpSocket accepted) : socket(std::move(accepted)) {}
    TcpSocket socket;
    std::optional<asio::ssl::stream<TcpSocket&>> tls;
    std::array<char, 8192> input{};
  };

  std::shared_ptr<State> state_;
  bool greeted_ = false;
};

std::unique_ptr<asio::ssl::context> ContextOf(const TlsKeys& keys) {
  auto context = std::make_unique<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  SSL_CTX_set_options(context->native_handle(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context->native_handle(), SSL_SESS_CACHE_OFF);
  context->use_certificate_chain(asio::buffer(keys.certificates));
  context->use_private_key(asio::buffer(keys.key), asio::ssl::context::pem);
  return context;
}

}  // namespace

struct Network::Impl {
  void Accept() {
    if (!acceptor.is_open() || std::exchange(accepting, true)) return;
    acceptor.async_accept([this](const error_code& error, TcpSocket socket) {
      accepting = false;
      // With no descriptor to spare, trying again at once would spin. The next tick does it.
      if (error || !acceptor.is_open()) return;
      accepted(std::make_unique<AsioSocket>(std::move(socket), tls.get()));
      Accept();
    });
  }

  void Tick() {
    Accept();
    tick();
    timer.expires_after(std::chrono::milliseconds(250));
    timer.async_wait([this](const error_code& /*error*/) { Tick(); });
  }

  std::unique_ptr<asio::ssl::context> tls;
  asio::io_context context{1};
  asio::basic_socket_acceptor<tcp, Executor> acceptor{context};
  asio::steady_timer::rebind_executor<Executor>::other timer{context};
  bool accepting = false;
  Accepted accepted;
  std::function<void()> tick;
};

Network::Network(const Endpoint& endpoint, const std::optional<TlsKeys>& tls)
    : impl_(std::make_unique<Impl>()) {
  try {
    if (tls) impl_->tls = ContextOf(*tls);
    const tcp::endpoint address(asio::ip::make_address(endpoint.host),
                                static_cast<std::uint16_t>(endpoint.port));
    impl_->acceptor = {impl_->context, address};
  } catch (const boost::system::system_error& error) {
    throw MachineError(
        fmt::format("cannot listen for HTTP on {}: {}", endpoint.Text(), error.code().message()));
  }
}

Network::~Network() = default;

int Network::port() const { return impl_->acceptor.local_endpoint().port(); }

void Network::Run(Accepted accepted, std::function<void()> tick) {
  impl_->accepted = std::move(accepted);
  impl_->tick = std::move(tick);
  impl_->Tick();
  impl_->context.run();
}

void Network::Post(std::function<void()> work) { asio::post(impl_->context, std::move(work)); }

void Network::StopAccepting() {
  error_code ignored;
  std::ignore = impl_->acceptor.close(ignored);
}

void Network::Quit() { impl_->context.stop(); }

}  // namespace torchdog::http
