torchdog_library(journal
  SOURCES journal.cc recorder.cc run_folder.cc
  USES os
  PRIVATE ZLIB::ZLIB)
