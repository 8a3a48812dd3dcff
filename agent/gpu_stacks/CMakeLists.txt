torchdog_library(gpu_stacks
  SOURCES agent_probe_linux.cc amd_capture.cc child_linux.cc cuda_gdb.cc debug_agent_report.cc
          debugger.cc driver_log.cc dump_progress.cc flight_record.cc flight_recorder.cc
          gpu_inspector.cc gpu_process_linux.cc helper_main.cc kernel_log_linux.cc launch.cc mi.cc
          nvidia_capture.cc pickle.cc rocgdb.cc rocgdb_text.cc tools.cc waves.cc
  USES os
  PRIVATE PkgConfig::re2 ${CMAKE_DL_LIBS})
