torchdog_library(http
  SOURCES binding.cc crowd.cc dashboard.cc guards.cc http_server.cc message.cc network.cc openapi.cc
          parser.cc prometheus.cc router.cc target.cc
  USES access
  PRIVATE Boost::headers nlohmann_json::nlohmann_json OpenSSL::SSL spdlog::spdlog Threads::Threads)
torchdog_embed(torchdog_http Dashboard
  BASE ${TORCHDOG_WEB} FILES app.css app.js icon.svg index.html DEPENDS torchdog_web)
