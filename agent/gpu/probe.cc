#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "agent/gpu/runtime.h"

namespace torchdog {
namespace {

// Large enough that the fill is a kernel and the copy uses the DMA engine.
constexpr std::size_t kBytes = 16 << 20;

}  // namespace

void ProbeDevice(Runtime& runtime, const pb::Device& device, pb::GpuReply& reply) {
  const auto works = [&](const char* step, Runtime::Status status) {
    if (status == Runtime::kSuccess) return true;
    const std::string text = fmt::format("{} gave {}", step, runtime.Describe(status));
    // A GPU that is full or taken is someone else's doing, and says nothing of its health.
    const bool taken = status == Runtime::kOutOfMemory || status == Runtime::kInUse;
    taken ? reply.set_untested(text) : reply.set_fault(text);
    return false;
  };
  int count = 0;
  Runtime::Memory memory = 0;
  if (!works("starting the runtime", runtime.Count(count)) ||
      !works("selecting it", runtime.Select(count > 1 ? static_cast<int>(device.index()) : 0)) ||
      !works("allocating", runtime.Allocate(kBytes, memory))) {
    return;
  }
  std::vector<unsigned char> copy(kBytes);
  // Two values that differ in every bit, so that neither old contents nor a stuck bit can pass.
  for (const unsigned char value : std::initializer_list<unsigned char>{0xA5, 0x5A}) {
    if (!works("filling memory", runtime.Fill(memory, kBytes, value)) ||
        !works("waiting for it", runtime.Synchronize()) ||
        !works("copying back", runtime.CopyBack(memory, copy))) {
      return;
    }
    if (const auto wrong =
            std::ranges::count_if(copy, [&](unsigned char c) { return c != value; })) {
      reply.set_fault(fmt::format("{} of {} bytes came back wrong", wrong, kBytes));
      return;
    }
  }
  works("freeing", runtime.Free(memory));
}

}  // namespace torchdog
