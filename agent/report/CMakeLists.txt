torchdog_library(report
  SOURCES console.cc fleet_text.cc gpu_text.cc incident_text.cc junit.cc progress_text.cc reports.cc
          results.cc stack_text.cc summary.cc table.cc
  USES journal
  PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml)
