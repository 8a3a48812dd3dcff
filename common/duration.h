#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace torchdog {

// Lengths of time, and also moments, counted from the start of the run.
using Seconds = std::chrono::duration<double>;

// Accepts "90", "1.5s", "500ms", "15m" and "1h30m".
std::optional<Seconds> ParseDuration(std::string_view text);

// For people: "0.4s", "12s", "2m05s", "1h30m".
std::string FormatDuration(Seconds duration);

}  // namespace torchdog
