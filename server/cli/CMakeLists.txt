torchdog_library(server_cli
  SOURCES backup_command.cc config.cc options.cc serve_command.cc token_command.cc
  USES http rpc
  PRIVATE PkgConfig::yaml spdlog::spdlog)

add_executable(torchdog-server main.cc)
target_link_libraries(torchdog-server PRIVATE torchdog_server_cli)
target_compile_options(torchdog-server PRIVATE ${TORCHDOG_WARNINGS})
install(TARGETS torchdog-server)
