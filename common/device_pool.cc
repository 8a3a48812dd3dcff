#include "common/device_pool.h"

#include <algorithm>
#include <utility>

namespace torchdog {

DevicePool::DevicePool(std::size_t count, std::optional<std::size_t> jobs, bool all_at_once)
    : devices_(count), jobs_(jobs), all_at_once_(all_at_once) {}

std::size_t DevicePool::Jobs() const {
  if (devices_.empty() || all_at_once_) return jobs_.value_or(1);
  const std::size_t wanted = jobs_.value_or(devices_.size());
  const std::size_t share = (wanted + devices_.size() - 1) / devices_.size();
  return std::clamp<std::size_t>(share * Working().size(), 1, wanted);
}

DeviceIds DevicePool::Working() const {
  DeviceIds ids;
  for (std::uint32_t id = 0; id < devices_.size(); ++id) {
    if (!devices_[id].broken) ids.push_back(id);
  }
  return ids;
}

DeviceIds DevicePool::Acquire() {
  DeviceIds ids = Working();
  if (!all_at_once_ && !ids.empty()) {
    ids = {std::ranges::min(ids, {}, [this](std::uint32_t id) {
      return std::pair(devices_[id].suspected, devices_[id].workers);
    })};
  }
  for (const std::uint32_t id : ids) ++devices_[id].workers;
  return ids;
}

void DevicePool::Release(const DeviceIds& ids) {
  for (const std::uint32_t id : ids) --devices_.at(id).workers;
}

}  // namespace torchdog
