torchdog_library(report
  SOURCES console.cc fleet_text.cc junit.cc progress_text.cc reports.cc results.cc summary.cc
          problem_text.cc verdict_text.cc
  USES display journal
  PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml)
