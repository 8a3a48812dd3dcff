// GPU frames, and the folding of thousands of waves into a few groups. A GPU frame's `offset` is
// its address, because a code object that is loaded from memory has no file to count from.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "agent/gpu_stacks/mi.h"
#include "proto/snapshot.pb.h"

namespace torchdog::gpu_stacks {

struct Wave {
  std::string name;      // For people.
  std::string selector;  // Its thread number in rocgdb.
  std::string kernel;    // Empty if only a backtrace can tell.
  std::string exception;
  pb::Frame frame;  // The innermost.
  std::uint32_t count = 1;
};

using Frames = std::vector<pb::Frame>;

pb::Frame GpuFrame(std::string_view function);
pb::Frame FrameFromMi(const MiValue& frame);
// "0x7f00 in saxpy (n=1) at saxpy.hip:8", with or without its address and its place.
pb::Frame FrameFromText(std::string_view text);
// The lines that begin "#N".
Frames ParseBacktrace(std::string_view text);
// Of the thread with that number, or of the one in focus if it is empty. Nothing on failure.
Frames AskBacktrace(const AskDebugger& ask, const std::string& thread);

// Adds the groups to `state`, with a backtrace for each of the first few.
void FoldWaves(const std::vector<Wave>& waves, const std::function<Frames(const Wave&)>& backtrace,
               pb::GpuState& state);

// Nothing is known, for this reason.
pb::GpuState Unavailable(std::string_view source, std::string_view why);

}  // namespace torchdog::gpu_stacks
