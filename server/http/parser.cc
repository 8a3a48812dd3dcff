#include "server/http/parser.h"

#include <fmt/core.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

namespace torchdog::http {
namespace {

namespace beast = boost::beast::http;

constexpr std::string_view kHeaderTooLarge = "the request's header is larger than 16 KiB";
constexpr std::string_view kBodyTooLarge = "the request's body is larger than 1 MiB";
constexpr std::string_view kLastChunk = "0\r\n\r\n";

std::string HeaderOf(const beast::fields& fields, beast::field name) {
  std::string joined;
  for (auto [at, end] = fields.equal_range(name); at != end; ++at) {
    if (!joined.empty()) joined += ", ";
    joined += std::string(at->value());
  }
  return joined;
}

}  // namespace

struct Parser::Message {
  beast::request_parser<beast::string_body> parser;
  std::size_t header_size = 0;
};

Parser::Parser() = default;
Parser::~Parser() = default;

Parser::Step Parser::Next() {
  if (!message_) {
    message_ = std::make_unique<Message>();
    message_->parser.header_limit(kLargestHeader);
    message_->parser.body_limit(kLargestBody);
    request_ = {};
  }
  auto& parser = message_->parser;
  while (!parser.is_done()) {
    if (input_.empty()) return Step::kMore;
    const bool in_header = !parser.is_header_done();
    // Beast asserts that it has all five bytes of the shortest ending.
    if (!in_header && parser.chunked() && input_.size() < kLastChunk.size()) return Step::kMore;
    // Beast would wait for a blank line, and a TLS handshake has none.
    if (!parser.got_some() && input_.front() == '\x16') {
      return Fail(400, "this port speaks HTTP without TLS");
    }
    boost::beast::error_code error;
    const std::size_t used = parser.put(boost::asio::buffer(input_), error);
    input_.erase(0, used);
    if (in_header) message_->header_size += used;

    if (error == beast::error::header_limit || message_->header_size > kLargestHeader) {
      return Fail(431, kHeaderTooLarge);
    }
    if (error == beast::error::body_limit) return Fail(413, kBodyTooLarge);
    if (error == beast::error::need_more) {
      // Beast sets no limit on the line that begins a chunk.
      return input_.size() > kLargestHeader ? Fail(431, kHeaderTooLarge) : Step::kMore;
    }
    if (error) return Fail(400, fmt::format("the request is not HTTP/1.1: {}", error.message()));
    if (in_header && parser.is_header_done()) return TakeHeader();
  }
  request_.body = std::move(parser.get().body());
  message_.reset();
  return Step::kRequest;
}

Parser::Step Parser::Fail(int status, std::string_view message) {
  failure_ = ErrorResponse(status, message);
  return Step::kFailed;
}

Parser::Step Parser::TakeHeader() {
  const auto& parser = message_->parser;
  const auto& header = parser.get();
  request_ = {
      .verb = std::string(header.method_string()),
      .target = std::string(header.target()),
      .host = HeaderOf(header, beast::field::host),
      .origin = HeaderOf(header, beast::field::origin),
      .authorization = HeaderOf(header, beast::field::authorization),
      .content_type = HeaderOf(header, beast::field::content_type),
      .expects_continue = boost::beast::iequals(header[beast::field::expect], "100-continue"),
      .keep_alive = parser.keep_alive(),
      .body_size = parser.chunked() ? kLargestBody : parser.content_length().value_or(0)};
  // Its body would otherwise be read as the next request.
  if (header.count(beast::field::transfer_encoding) > 0 && !parser.chunked()) {
    return Fail(400, "the only Transfer-Encoding that is understood is chunked");
  }
  return Step::kHeader;
}

std::string ReasonPhrase(int status) {
  return std::string(beast::obsolete_reason(beast::int_to_status(static_cast<unsigned>(status))));
}

}  // namespace torchdog::http
