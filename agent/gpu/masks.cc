#include "agent/gpu/masks.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "common/text.h"

namespace torchdog {
namespace {

// ROCr's mask comes first, and HIP's counts in what it leaves. HIP reads CUDA's if it has none.
const std::string kRocr = "ROCR_VISIBLE_DEVICES";
const std::string kHip = "HIP_VISIBLE_DEVICES";
const std::string kCuda = "CUDA_VISIBLE_DEVICES";

const std::string& LastMask(pb::Vendor vendor, const Variables& variables) {
  return vendor == pb::VENDOR_AMD && variables.contains(kHip) ? kHip : kCuda;
}

// A mask ends at its first bad item.
std::vector<std::size_t> Filter(const std::vector<std::size_t>& devices, std::string_view mask,
                                std::span<const std::string> uuids) {
  std::vector<std::size_t> kept;
  for (const std::string_view word : Split(mask, ',')) {
    const std::string item = Uppercase(std::string(Trim(word)));
    auto found = std::ranges::find_if(devices, [&](std::size_t device) {
      return item.starts_with("GPU-") && Uppercase(uuids[device]).starts_with(item);
    });
    if (const auto index = ParseUnsigned(item); index && *index < devices.size()) {
      found = devices.begin() + static_cast<std::ptrdiff_t>(*index);
    }
    if (found == devices.end() || std::ranges::count(kept, *found) > 0) break;
    kept.push_back(*found);
  }
  return kept;
}

}  // namespace

std::vector<std::string> MaskFor(pb::Vendor vendor, const Variables& inherited,
                                 std::span<const std::uint32_t> devices) {
  if (devices.empty()) return {};
  const auto outer = inherited.find(LastMask(vendor, inherited));
  const auto items =
      outer == inherited.end() ? std::vector<std::string_view>() : Split(outer->second, ',');
  std::vector<std::string> chosen;
  for (const std::uint32_t device : devices) {
    chosen.push_back(device < items.size() ? std::string(Trim(items[device]))
                                           : std::to_string(device));
  }
  const std::string value = fmt::format("={}", fmt::join(chosen, ","));
  if (vendor != pb::VENDOR_AMD) return {kCuda + value};
  // HIP aborts if GPU_DEVICE_ORDINAL disagrees with its mask, and some runners set it.
  std::vector<std::string> changes = {kHip + value, "GPU_DEVICE_ORDINAL"};
  if (inherited.contains(kCuda)) changes.push_back(kCuda + value);
  return changes;
}

std::vector<std::size_t> VisibleToHip(const Variables& variables,
                                      std::span<const std::string> uuids) {
  std::vector<std::size_t> devices(uuids.size());
  std::iota(devices.begin(), devices.end(), 0);
  for (const std::string& name : {kRocr, LastMask(pb::VENDOR_AMD, variables)}) {
    if (variables.contains(name)) devices = Filter(devices, variables.at(name), uuids);
  }
  return devices;
}

std::string DescribeMasks(const Variables& variables) {
  std::vector<std::string> set;
  for (const std::string& name : {kRocr, kHip, kCuda}) {
    if (variables.contains(name)) set.push_back(name + "=" + ShellQuote(variables.at(name)));
  }
  return fmt::to_string(fmt::join(set, ", "));
}

}  // namespace torchdog
