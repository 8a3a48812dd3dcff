// The versions of ROCm and torch, in the forms that TheRock, PyTorch and their packagers use.
#pragma once

#include <compare>
#include <string>
#include <string_view>

namespace torchdog {

// The ROCm that a torch version names, as ROCm itself spells it, or nothing.
// "2.10.0+rocm7.14.0a20260531" gives "7.14.0a20260531".
std::string RocmOfTorch(std::string_view torch);

// As PEP 440 orders releases, dev builds, nightlies and candidates. Builds of one torch are in the
// order of their ROCm, which PEP 440 gets wrong: it puts rocm10 before rocm7. Any text has a place,
// and what is not a version comes first.
std::weak_ordering CompareVersions(std::string_view a, std::string_view b);
// Text that sorts, byte by byte, as CompareVersions does. Databases hold it.
std::string VersionOrder(std::string_view version);

}  // namespace torchdog
