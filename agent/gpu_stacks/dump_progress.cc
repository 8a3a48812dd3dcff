#include "agent/gpu_stacks/dump_progress.h"

#include "common/text.h"

namespace torchdog::gpu_stacks {

std::optional<DumpProgress> ReadDumpProgress(std::string_view output) {
  constexpr std::string_view kMark = "coredump: ";
  constexpr std::string_view kBegins = "Writing ELF file to ";
  std::optional<DumpProgress> progress;
  for (const std::string_view line : Lines(output)) {
    const std::size_t mark = line.find(kMark);
    if (mark == std::string_view::npos) continue;
    const std::string_view step = Trim(line.substr(mark + kMark.size()));
    if (step.starts_with(kBegins)) progress = {.file = std::string(step.substr(kBegins.size()))};
    if (!progress || progress->done) continue;
    progress->step = step;
    progress->done = step.starts_with("All done");
  }
  return progress;
}

}  // namespace torchdog::gpu_stacks
