#pragma once

#include <stdexcept>
#include <string>

namespace torchdog {

// Why a request was not carried out. A UsageError is taken for one of kind kInvalid.
class Refusal : public std::runtime_error {
 public:
  enum Kind {
    kInvalid,
    kNotFound,
    kUnauthenticated,
    kForbidden,
    kBusy,     // Too much is waiting, or the server is shutting down.
    kNoSpace,  // The database cannot be written.
    kInternal,
  };

  Refusal(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace torchdog
