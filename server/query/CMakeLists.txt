torchdog_library(query
  SOURCES incidents.cc likely_test.cc page.cc results.cc runs.cc
  USES store)
