torchdog_library(query
  SOURCES incidents.cc likely_test.cc page.cc quarantine.cc results.cc runs.cc
  USES quarantine store)
