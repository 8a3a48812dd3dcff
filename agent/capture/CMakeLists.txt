torchdog_library(capture
  SOURCES awaited_files_linux.cc capturer_linux.cc elf_symbols_linux.cc
          fault_listener_linux.cc
          faulthandler_dump.cc inspector.cc line_table.cc memory_linux.cc native_process_linux.cc
          process_capture_linux.cc process_status_linux.cc python_layout.cc python_reader.cc
          stack.cc system_call_linux.cc thread_stop_linux.cc thread_trace_linux.cc
          wait_links_linux.cc
  USES os shim_protocol
  PRIVATE PkgConfig::libdw PkgConfig::re2 Threads::Threads)
torchdog_embed(torchdog_capture Shim
  BASE ${PROJECT_BINARY_DIR}/agent/shim FILES libtorchdog_shim.so DEPENDS torchdog_shim)
