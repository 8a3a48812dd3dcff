#include "agent/standing/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "common/text.h"

namespace torchdog {
namespace {

spdlog::logger& TheLogger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("agent", std::make_shared<spdlog::sinks::stderr_sink_st>());
    made.set_pattern("%Y-%m-%d %H:%M:%S.%e %-7l %v");
    return made;
  }();
  return logger;
}

}  // namespace

void LogInfo(std::string_view message) { TheLogger().info(OneLine(message)); }
void LogWarning(std::string_view message) { TheLogger().warn(OneLine(message)); }

}  // namespace torchdog
