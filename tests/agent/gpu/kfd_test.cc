#include "agent/gpu/kfd.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "agent/os/system.h"

namespace torchdog {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class Kfd : public testing::Test {
 protected:
  Kfd() {
    Write("sys/class/kfd/kfd/topology/nodes/0/properties", "simd_count 0\ndrm_render_minor 0\n");
    AddGpu(10, 110001, 0xaaaa);
    AddGpu(2, 90010, 0xffff000000000001);
    AddGpu(3, 90500, 0xbbbb);
    AddGpu(4, 90402, 0xcccc);
    std::filesystem::remove(root() / "dev/dri/renderD132");
  }

  void Write(const Path& name, std::string_view text) const {
    MakeFolders((root() / name).parent_path());
    WriteFile(root() / name, text);
  }

  void AddGpu(int node, int target, std::uint64_t id) const {
    Write(fmt::format("sys/class/kfd/kfd/topology/nodes/{}/properties", node),
          fmt::format("simd_count 4\ngfx_target_version {}\nlocation_id {}\ndomain 1\n"
                      "drm_render_minor {}\nunique_id {}\n",
                      target, node << 8 | 9, 128 + node, id));
    Write(fmt::format("dev/dri/renderD{}", 128 + node), "");
  }

  std::vector<std::string> Archs(const Variables& variables) const {
    std::vector<std::string> archs;
    for (const pb::Device& device : KfdDevices(root(), variables)) archs.push_back(device.arch());
    return archs;
  }

  const Path& root() const { return folder_.path(); }

 private:
  ScratchFolder folder_;
};

TEST_F(Kfd, ListsTheGpusThatHaveADeviceFile) {
  EXPECT_THAT(Archs({}), ElementsAre("gfx90a", "gfx950", "gfx1101"));
  const pb::Device last = KfdDevices(root(), {}).back();
  EXPECT_EQ(last.index(), 2);
  EXPECT_EQ(last.family(), "gfx110X-all");
  EXPECT_EQ(last.pci(), "0001:0a:01.1");
  EXPECT_THAT(KfdDevices(root() / "nothing", {}), IsEmpty());
}

TEST_F(Kfd, AppliesTheMasksAsHipWould) {
  const std::string rocr = "ROCR_VISIBLE_DEVICES";
  const std::string hip = "HIP_VISIBLE_DEVICES";
  const std::string cuda = "CUDA_VISIBLE_DEVICES";
  EXPECT_THAT(Archs({{rocr, "2,0"}}), ElementsAre("gfx1101", "gfx90a"));
  EXPECT_THAT(Archs({{rocr, "GPU-FFFF000000000001,1"}}), ElementsAre("gfx90a", "gfx950"));
  EXPECT_THAT(Archs({{rocr, "1,junk,2"}}), ElementsAre("gfx950"));
  EXPECT_THAT(Archs({{rocr, "2,1"}, {hip, "1"}, {cuda, "0"}}), ElementsAre("gfx950"));
  EXPECT_THAT(Archs({{cuda, "2"}}), ElementsAre("gfx1101"));
  EXPECT_THAT(Archs({{rocr, "1"}, {hip, "1"}}), IsEmpty());
  EXPECT_THAT(Archs({{hip, ""}}), IsEmpty());
}

TEST_F(Kfd, UsageThatCannotBeReadIsNotZero) {
  EXPECT_FALSE(AmdUsage(root(), "0000:C1:00.0").has_busy_percent());
  Write("sys/bus/pci/devices/0000:c1:00.0/gpu_busy_percent", "99\n");
  Write("sys/bus/pci/devices/0000:c1:00.0/mem_info_vram_used", "100\n");
  Write("sys/bus/pci/devices/0000:c1:00.0/mem_info_gtt_used", "5000\n");
  const pb::GpuReply::Usage usage = AmdUsage(root(), "0000:C1:00.0");
  EXPECT_EQ(usage.busy_percent(), 99);
  EXPECT_EQ(usage.memory_bytes(), 5100);
}

}  // namespace
}  // namespace torchdog
