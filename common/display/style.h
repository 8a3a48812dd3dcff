#pragma once

#include <string>
#include <string_view>

#include "common/frame_rules.h"

namespace torchdog {

// How text for people is written.
struct Style {
  const FrameRules* rules = nullptr;
  std::string directory;  // Paths beneath it are shown relative to it.
  bool color = false;
  bool brief = false;  // For a terminal: leave out noise, and cut what is long.
  bool uncut = false;  // Even if brief, show every thread and process, and stacks to their ends.

  std::string Bold(std::string_view text) const { return Paint("1", text); }
  std::string Dim(std::string_view text) const { return Paint("2", text); }
  std::string Red(std::string_view text) const { return Paint("1;31", text); }
  std::string Green(std::string_view text) const { return Paint("1;32", text); }
  std::string Yellow(std::string_view text) const { return Paint("1;33", text); }

 private:
  std::string Paint(const std::string& code, std::string_view text) const {
    return color ? "\x1b[" + code + "m" + std::string(text) + "\x1b[0m" : std::string(text);
  }
};

}  // namespace torchdog
