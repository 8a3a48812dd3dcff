#pragma once

#include <string>

#include "common/error.h"

namespace torchdog {

// The message of the error that `function` throws.
template <typename Error = UsageError, typename Function>
std::string ErrorOf(const Function& function) {
  try {
    function();
  } catch (const Error& error) {
    return error.what();
  }
  return "(nothing was thrown)";
}

}  // namespace torchdog
