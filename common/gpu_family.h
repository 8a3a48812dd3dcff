#pragma once

#include <string>

namespace torchdog {

// TheRock's name for the family of an AMD architecture, from configs/gpu_families.yaml.
std::string GpuFamily(const std::string& arch);

}  // namespace torchdog
