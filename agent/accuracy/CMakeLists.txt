torchdog_library(accuracy
  SOURCES comparison.cc csv.cc flakiness.cc history.cc model_file.cc report.cc run.cc
  USES report uplink
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::re2)
