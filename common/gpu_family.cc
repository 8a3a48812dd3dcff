#include "common/gpu_family.h"

#include "common/test_id.h"
#include "common/yaml.h"
#include "embedded/configs.h"

namespace torchdog {

std::string GpuFamily(const std::string& arch) {
  for (const auto& family : yaml::Parse(embedded::Configs().at("gpu_families.yaml"))) {
    if (MatchesPattern(family.second.Scalar(), arch)) return family.first.Scalar();
  }
  return arch;
}

}  // namespace torchdog
