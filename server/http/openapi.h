#pragma once

#include <span>
#include <string>

#include "server/service/service.h"

namespace torchdog::http {

// OpenAPI 3.1 for the methods that have routes, as Bind reads them and ToJson writes them.
std::string OpenApi(std::span<const Service::Method> methods);

}  // namespace torchdog::http
