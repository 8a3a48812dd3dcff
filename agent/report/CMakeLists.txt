torchdog_library(report
  SOURCES console.cc fleet_text.cc junit.cc progress_text.cc reports.cc results.cc summary.cc
          problem_text.cc quarantine_text.cc verdict_text.cc
  USES display journal quarantine
  PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml)
