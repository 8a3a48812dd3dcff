#include "agent/capture/faulthandler_dump.h"

#include <gtest/gtest.h>

namespace torchdog {
namespace {

TEST(FaulthandlerDump, GivesEachThreadsLatestFrames) {
  std::map<Address, std::vector<std::string>> threads;
  for (const auto& [pthread, stack] : ParseFaulthandlerDump(R"(  File "stray.py", line 1 in f
Thread 0x00007f00000000a0 (most recent call first):
  File "earlier_dump.py", line 1 in f

Thread 0x00007f00000000a0 [pool-1] (most recent call first):
  File "/a "b", line 2 in c.py", line 12 in wait
  File "<string>", line ??? in <module>
  ...

Thread 0x00007f00000000b0 (most recent call first):
  <no Python frame>

Current thread 0x00007f00000000c0 (most recent call first):
  Garbage-collecting
  File "test_a.py", line 7 in test_x
  File "cut sho)")) {
    std::vector<std::string>& lines = threads[pthread];
    for (const PlacedFrame& placed : stack) {
      const pb::Frame& frame = placed.frame;
      lines.push_back(frame.function() + " " + frame.file() + ":" + std::to_string(frame.line()));
    }
  }
  EXPECT_EQ(threads,
            (decltype(threads){
                {0x7f00000000a0, {"wait /a \"b\", line 2 in c.py:12", "<module> <string>:0"}},
                {0x7f00000000b0, {}},
                {0x7f00000000c0, {"test_x test_a.py:7"}}}));
}

}  // namespace
}  // namespace torchdog
