#pragma once

#include <string>

#include "common/quarantine/file.h"

namespace torchdog::quarantine {

// From the keys of one entry, in YAML's flow style.
inline Entry EntryWith(const std::string& keys) {
  return ParseYaml("- {reason: why, " + keys + "}").at(0);
}

}  // namespace torchdog::quarantine
