#include "common/version.h"

#include <gtest/gtest.h>

#include <vector>

namespace torchdog {
namespace {

void ExpectRising(const std::vector<std::string>& versions) {
  for (std::size_t i = 0; i < versions.size(); ++i) {
    for (std::size_t j = 0; j < versions.size(); ++j) {
      EXPECT_TRUE(CompareVersions(versions[i], versions[j]) == (i <=> j))
          << versions[i] << " against " << versions[j];
    }
  }
}

TEST(Version, OrdersRocm) {
  ExpectRising({"", "unknown", "6.4.1", "7.9.0", "7.10.0.dev0+efed3c", "7.10.0a20251124",
                "7.10.0rc0", "7.10.0rc1", "7.10.0", "7.10.0.post1", "7.10.1", "7.15.0a20260721",
                "10.1.0a20260811", "10.1.0a20260811+bkc.20260813", "10.1.0a20260811+bkc.20260902",
                "10.1.0a20260812", "10.1.0"});
}

TEST(Version, OrdersTorchThenItsRocm) {
  ExpectRising({"2.9.0", "2.9.0+devrocm7.10.0.dev0-efed3c", "2.9.0+rocm7.10.0rc0",
                "2.9.0+rocm7.10.0", "2.10.0+cu92", "2.10.0+cu128", "2.11.0.dev20260101+rocm7.1",
                "2.11.0.dev20260102+rocm7.0", "2.12.0a0+git1a2b3c4d.rocm7.10.0",
                "2.13.0+rocm7.15.0a20260721", "2.13.0+rocm10.1.0a20260811",
                "2.13.0+rocm10.1.0a20260811.bkc.20260813", "2.13.0+rocm10.1.0a20260812",
                "2.14.0a0+rocm7.15.0a20260721", "2.14.1", "2.15.0a0+gitf822ebf"});
}

TEST(Version, PackagersSpellTheSameVersions) {
  for (const auto& [a, b] : {std::pair("7.10.0~20251124", "7.10.0a20251124"),
                             {"7.10.0~rc0", "7.10.0rc0"},
                             {"7.10.0~pre0", "7.10.0rc0"},
                             {"7.1", "7.1.0"}}) {
    EXPECT_TRUE(CompareVersions(a, b) == 0) << a;
  }
}

TEST(Version, FindsTheRocmOfATorch) {
  for (const auto& [torch, rocm] :
       {std::pair("2.9.0+rocm7.10.0", "7.10.0"),
        {"2.9.0+rocm7.10.0rc0", "7.10.0rc0"},
        {"2.10.0+rocm7.14.0a20260531", "7.14.0a20260531"},
        {"2.9.0+rocmsdk20251116", "20251116"},
        {"2.13.0+rocm10.1.0a20260811.bkc.20260813", "10.1.0a20260811+bkc.20260813"},
        {"2.9.0+devrocm7.10.0.dev0-efed3c", "7.10.0.dev0+efed3c"},
        {"2.9.0+devrocm7.10.0.dev0.efed3c", "7.10.0.dev0+efed3c"},
        {"2.12.0a0+git1a2b3c4d.rocm7.10.0", "7.10.0"},
        {"2.6.0+rocm6.4.1.git1ded221d", "6.4.1"},
        {"2.11.0.dev20260101+rocm7.1", "7.1"},
        {"2.10.0+cu128", ""},
        {"2.14.1", ""}}) {
    EXPECT_EQ(RocmOfTorch(torch), rocm);
  }
}

}  // namespace
}  // namespace torchdog
