// Turns the bytes of one connection into requests. Only parser.cc knows Beast.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "server/http/message.h"

namespace torchdog::http {

inline constexpr std::size_t kLargestHeader = 16 << 10;
inline constexpr std::size_t kLargestBody = 1 << 20;

class Parser {
 public:
  enum class Step {
    kMore,     // More bytes are needed.
    kHeader,   // request() is complete but for its body, so it can be refused early.
    kRequest,  // It is whole. The next step begins another.
    kFailed,   // Send failure(), and close.
  };

  Parser();
  ~Parser();

  void Add(std::string_view bytes) { input_ += bytes; }
  Step Next();

  Request& request() { return request_; }
  const Response& failure() const { return failure_; }

 private:
  struct Message;

  Step Fail(int status, std::string_view message);
  Step TakeHeader();

  std::string input_;
  std::unique_ptr<Message> message_;
  Request request_;
  Response failure_;
};

std::string ReasonPhrase(int status);

}  // namespace torchdog::http
