// Requests and responses, apart from how they travel.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "server/store/refusal.h"

namespace torchdog::http {

struct Request {
  std::string verb;
  std::string target;
  // These headers are empty if they are missing. One that was repeated has commas between.
  std::string host;
  std::string origin;
  std::string authorization;
  std::string content_type;
  bool expects_continue = false;
  bool keep_alive = false;
  std::size_t body_size = 0;  // Known before the body is. For a chunked one, the most it can be.
  std::string body;
};

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body;
  std::map<std::string, std::string> headers;
  // What a browser may load and run for it. No response may be framed, or send a form.
  std::string policy = "default-src 'none'";
};

// {"error": message}
Response ErrorResponse(int status, std::string_view message);
Response ErrorResponse(const Refusal& refusal);

// The bytes to send, with the headers that every response has.
std::string Serialize(const Response& response, bool keep_alive, bool with_body);

// A client's own words, in quotes and short enough for a message.
std::string Quoted(std::string_view text);

}  // namespace torchdog::http
