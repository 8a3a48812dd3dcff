torchdog_library(views
  SOURCES incidents.cc nightlies.cc search.cc sheets.cc
  USES display query
  PRIVATE nlohmann_json::nlohmann_json)
