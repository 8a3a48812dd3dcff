torchdog_library(query
  SOURCES evidence.cc incidents.cc page.cc problems.cc results.cc runs.cc
  USES store)
