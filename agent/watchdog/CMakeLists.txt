torchdog_library(watchdog
  SOURCES deadlock.cc diagnosis.cc progress.cc timed_wait.cc wait_chain.cc watchdog.cc
  USES common)
