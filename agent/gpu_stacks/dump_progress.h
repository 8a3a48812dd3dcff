// What the CUDA driver prints as it writes a core dump, under CUDA_COREDUMP_SHOW_PROGRESS.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace torchdog::gpu_stacks {

struct DumpProgress {
  std::string file;
  std::string step;  // The latest: "Writing out device table"
  bool done = false;
};

// Of the last dump that `output` shows to have begun.
std::optional<DumpProgress> ReadDumpProgress(std::string_view output);

}  // namespace torchdog::gpu_stacks
