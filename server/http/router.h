// Which requests are let in, and what answers each.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "server/access/access.h"
#include "server/http/message.h"
#include "server/http/target.h"
#include "server/service/service.h"

namespace torchdog::http {

using MetricSource = std::function<std::vector<Metric>()>;

class Router {
 public:
  struct Route {
    std::string verb;
    std::string path;
    std::optional<Role> role;  // Nothing if it is open to all.
    // One of these two answers.
    const Service::Method* method = nullptr;
    std::function<Response()> page;
  };

  struct Admission {
    const Route* route = nullptr;
    Parameters parameters;
  };

  // `metrics` adds to the service's own.
  Router(Service& service, Access& access, MetricSource metrics);
  Router(const Router&) = delete;
  Router& operator=(const Router&) = delete;

  // Judges a request by its header, so that no body is read for one that is refused.
  std::variant<Admission, Response> Admit(const Request& request) const;
  // `done` is called exactly once, perhaps at once and on any thread.
  void Serve(const Admission& admission, std::string_view body,
             const std::function<void(Response)>& done) const;

 private:
  std::variant<Admission, Response> Find(const Request& request) const;
  Response Health() const;
  Response Metrics() const;

  Service& service_;
  Access& access_;
  MetricSource metrics_;
  std::vector<Route> routes_;
};

}  // namespace torchdog::http
