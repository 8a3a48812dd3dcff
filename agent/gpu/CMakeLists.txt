torchdog_library(gpu
  SOURCES cuda.cc gpu_call.cc gpu_helper.cc hip.cc kfd.cc library_linux.cc masks.cc nvml.cc
          probe.cc serial_launches.cc
  USES os
  PRIVATE ${CMAKE_DL_LIBS})
