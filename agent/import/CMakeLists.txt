torchdog_library(import
  SOURCES account.cc diagnose.cc endings.cc facts.cc failure_report.cc inputs.cc job_writer.cc
          junit_reader.cc lines.cc log_reader.cc merge.cc order.cc result_lines.cc
          run_test_reader.cc silence.cc stack_dump.cc test_names.cc text_file.cc timeline.cc
          timeline_endings.cc traceback.cc
  USES journal watchdog
  PRIVATE PkgConfig::re2 pugixml::pugixml ZLIB::ZLIB)
