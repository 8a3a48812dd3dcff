torchdog_library(common
  SOURCES demangle.cc device_pool.cc duration.cc error_families.cc frame_rules.cc gpu_family.cc
          kernel_name.cc ledger.cc limits.cc names.cc reduction.cc retry_policy.cc scheduler.cc
          settings.cc shard.cc signature.cc split.cc test_id.cc text.cc verdict.cc version.cc
          yaml.cc
  USES proto
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::re2 PkgConfig::yaml)
torchdog_embed(torchdog_common Configs
  BASE ${PROJECT_SOURCE_DIR}/configs FILES errors.yaml frames.yaml gpu_families.yaml isolation.yaml)
