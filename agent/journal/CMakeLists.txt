torchdog_library(journal
  SOURCES job_url.cc journal.cc recorder.cc run_folder.cc
  USES os
  PRIVATE ZLIB::ZLIB)
