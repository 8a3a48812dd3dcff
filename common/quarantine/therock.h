// TheRock's skip lists: generic.py, and a pytorch_X.Y.py for each torch release.
//
//   skip_tests = {"common": {"nn": ["test_a"]}, "gfx94": {...}, "windows": {...}}
//
// A section applies if its key is part of "common", of the architecture or of the OS. Its names go
// to pytest's -k, and the modules that group them mean nothing.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/quarantine/entry.h"

namespace torchdog::quarantine {

// `name` is the file's. Throws UsageError, with the line.
pb::QuarantineChange FromSkipList(const std::string& name, std::string_view text);

// For the file of one torch release, such as "2.12", or for generic.py if that is empty.
pb::QuarantineExport ToSkipList(std::span<const Entry> entries, const std::string& torch);

}  // namespace torchdog::quarantine
