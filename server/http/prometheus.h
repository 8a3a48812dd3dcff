#pragma once

#include <span>
#include <string>

#include "server/service/service.h"

namespace torchdog::http {

// Prometheus's text format. A name may end in labels, as `x_total{code="200"}` does, and those that
// differ only there must be next to each other.
std::string PrometheusText(std::span<const Metric> metrics);

}  // namespace torchdog::http
