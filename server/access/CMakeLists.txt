torchdog_library(access
  SOURCES access.cc tls_keys.cc tokens.cc
  USES server_os service
  PRIVATE OpenSSL::SSL spdlog::spdlog)
