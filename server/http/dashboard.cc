#include "server/http/dashboard.h"

#include "embedded/dashboard.h"

namespace torchdog::http {
namespace {

// Trusted types make the browser refuse any text that is handed to it as HTML.
constexpr const char* kDashboardPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

Response DashboardFile(std::string_view name, const char* type) {
  return {.content_type = type, .body = std::string(embedded::Dashboard().at(name))};
}

}  // namespace

std::vector<std::pair<std::string, Response>> DashboardPages() {
  std::vector<std::pair<std::string, Response>> pages = {
      {"/app.js", DashboardFile("app.js", "text/javascript; charset=utf-8")},
      {"/app.css", DashboardFile("app.css", "text/css; charset=utf-8")},
      {"/icon.svg", DashboardFile("icon.svg", "image/svg+xml")}};
  Response index = DashboardFile("index.html", "text/html; charset=utf-8");
  index.policy = kDashboardPolicy;
  // As in web/src/dashboard/app.tsx.
  for (const char* path : {"/", "/problems/{id}", "/incidents/{id}", "/matrix", "/runs",
                           "/runs/{key}", "/test", "/runners", "/quarantine"}) {
    pages.emplace_back(path, index);
  }
  return pages;
}

}  // namespace torchdog::http
