#include "server/http/prometheus.h"

#include <fmt/core.h>

#include <utility>

namespace torchdog::http {

std::string PrometheusText(std::span<const Metric> metrics) {
  std::string text;
  std::string last_family;
  for (const Metric& metric : metrics) {
    const std::string family = metric.name.substr(0, metric.name.find('{'));
    if (std::exchange(last_family, family) != family) {
      text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", family, metric.help,
                          metric.type == Metric::kCounter ? "counter" : "gauge");
    }
    text += fmt::format("{} {}\n", metric.name, metric.value);
  }
  return text;
}

}  // namespace torchdog::http
