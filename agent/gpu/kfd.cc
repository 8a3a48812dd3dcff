#include "agent/gpu/kfd.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "common/gpu_family.h"
#include "common/text.h"

namespace torchdog {
namespace {

using Properties = std::map<std::string, std::uint64_t>;

std::string ReadText(const Path& path) { return std::string(Trim(ReadFile(path).value_or(""))); }

Properties ReadProperties(const Path& path) {
  Properties properties;
  const std::string text = ReadText(path);
  for (const std::string_view line : Lines(text)) {
    const std::vector<std::string_view> words = Split(Trim(line), ' ');
    if (words.size() == 2) properties[std::string(words[0])] = ParseUnsigned(words[1]).value_or(0);
  }
  return properties;
}

// By number: as text, node 10 would come before node 2.
std::map<std::uint64_t, Path> Nodes(const Path& root) {
  std::map<std::uint64_t, Path> nodes;
  std::error_code ignored;
  for (const auto& node :
       std::filesystem::directory_iterator(root / "sys/class/kfd/kfd/topology/nodes", ignored)) {
    if (const auto number = ParseUnsigned(node.path().filename().string())) nodes[*number] = node;
  }
  return nodes;
}

pb::Device ToDevice(const Path& node, Properties& properties) {
  pb::Device device;
  const std::uint64_t target = properties["gfx_target_version"];
  if (target != 0) {
    device.set_arch(fmt::format("gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100));
    device.set_family(GpuFamily(device.arch()));
  }
  const std::uint64_t location = properties["location_id"];
  device.set_pci(fmt::format("{:04x}:{:02x}:{:02x}.{}", properties["domain"], location >> 8,
                             location >> 3 & 0x1F, location & 7));
  device.set_memory_bytes(ReadProperties(node / "mem_banks/0/properties")["size_in_bytes"]);
  return device;
}

}  // namespace

std::vector<pb::Device> KfdDevices(const Path& root, const Variables& variables) {
  std::vector<pb::Device> all;
  std::vector<std::string> uuids;
  for (const auto& [number, node] : Nodes(root)) {
    Properties properties = ReadProperties(node / "properties");
    // A container sees every node, but has the files of only its own GPUs.
    const Path file = root / fmt::format("dev/dri/renderD{}", properties["drm_render_minor"]);
    std::error_code ignored;
    if (properties["simd_count"] == 0 || !exists(file, ignored)) continue;
    all.push_back(ToDevice(node, properties));
    uuids.push_back(fmt::format("GPU-{:016x}", properties["unique_id"]));
  }
  std::vector<pb::Device> visible;
  for (const std::size_t index : VisibleToHip(variables, uuids)) {
    all[index].set_index(static_cast<std::uint32_t>(visible.size()));
    visible.push_back(all[index]);
  }
  return visible;
}

std::string AmdDriverVersion(const Path& root) {
  return OneLine(ReadText(root / "sys/module/amdgpu/version"));
}

pb::GpuReply::Usage AmdUsage(const Path& root, std::string pci) {
  std::ranges::transform(pci, pci.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto read = [&](const char* name) {
    return ParseUnsigned(ReadText(root / "sys/bus/pci/devices" / pci / name));
  };
  pb::GpuReply::Usage usage;
  if (const auto busy = read("gpu_busy_percent")) usage.set_busy_percent(static_cast<float>(*busy));
  // An integrated GPU has most of its memory in the GTT.
  if (const auto vram = read("mem_info_vram_used")) {
    usage.set_memory_bytes(*vram + read("mem_info_gtt_used").value_or(0));
  }
  return usage;
}

}  // namespace torchdog
