torchdog_library(quarantine
  SOURCES cover.cc entry.cc evidence.cc exchange.cc file.cc python_literal.cc pytorch.cc
          quarantine.cc scope.cc test_pattern.cc therock.cc
  USES common
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::re2 PkgConfig::yaml)
