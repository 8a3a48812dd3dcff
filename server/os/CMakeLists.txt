torchdog_library(server_os
  SOURCES data_files_linux.cc endpoint.cc endpoint_linux.cc listener_linux.cc process_linux.cc
  USES common
  PRIVATE PkgConfig::re2 spdlog::spdlog Threads::Threads)
