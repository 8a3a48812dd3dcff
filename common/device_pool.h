// Decides which GPUs each worker gets. It does no I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace torchdog {

using DeviceIds = std::vector<std::uint32_t>;

class DevicePool {
 public:
  // `jobs` is what the user asked for, if anything. With `all_at_once`, every worker gets every
  // GPU.
  DevicePool(std::size_t count, std::optional<std::size_t> jobs, bool all_at_once);

  // How many workers may run. It shrinks with the pool, so that no GPU gets more than its share.
  std::size_t Jobs() const;
  DeviceIds Working() const;

  // Empty if there is no working GPU.
  DeviceIds Acquire();
  void Release(const DeviceIds& ids);

  // A device under suspicion gets a worker only if no other can.
  void Suspect(std::uint32_t id) { devices_.at(id).suspected = true; }
  void Clear(std::uint32_t id) { devices_.at(id).suspected = false; }
  void Condemn(std::uint32_t id) { devices_.at(id).broken = true; }
  bool IsBroken(std::uint32_t id) const { return devices_.at(id).broken; }

 private:
  struct Device {
    bool broken = false;
    bool suspected = false;
    std::size_t workers = 0;
  };

  std::vector<Device> devices_;
  std::optional<std::size_t> jobs_;
  bool all_at_once_;
};

}  // namespace torchdog
