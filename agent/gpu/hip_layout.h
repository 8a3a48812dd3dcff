// Where hipDeviceProp_t keeps what torchdog reads. The struct changed in HIP 6, but the function
// with the plain name still fills in the old one.
#pragma once

#include <cstddef>

namespace torchdog {

struct HipLayout {
  const char* function;
  std::size_t name;
  std::size_t total_memory;
  std::size_t arch;
};

inline constexpr HipLayout kHip6Layout{"hipGetDevicePropertiesR0600", 0, 288, 1160};
inline constexpr HipLayout kHip5Layout{"hipGetDeviceProperties", 0, 256, 396};

}  // namespace torchdog
