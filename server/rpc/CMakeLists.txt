torchdog_library(rpc
  SOURCES rpc_server.cc
  USES access
  PRIVATE PkgConfig::grpc spdlog::spdlog)
