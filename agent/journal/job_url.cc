#include "agent/journal/job_url.h"

#include <fmt/core.h>

#include "agent/os/system.h"
#include "common/labels.h"

namespace torchdog {

std::string JobUrl(const Settings& settings) {
  if (!settings.job_url.empty()) return settings.job_url;
  const auto server = GetVariable("GITHUB_SERVER_URL");
  const auto repository = GetVariable("GITHUB_REPOSITORY");
  const auto run = GetVariable("GITHUB_RUN_ID");
  if (!server || !repository || !run) return "";
  // No variable has the job's own number.
  const std::string url = fmt::format("{}/{}/actions/runs/{}/attempts/{}", *server, *repository,
                                      *run, GetVariable("GITHUB_RUN_ATTEMPT").value_or("1"));
  return IsLink(url) ? url : "";
}

}  // namespace torchdog
