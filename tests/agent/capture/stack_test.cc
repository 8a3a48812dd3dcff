#include "agent/capture/stack.h"

#include <gtest/gtest.h>

#include "tests/support/frames.h"

namespace torchdog::frames {
namespace {

std::string Merged(const Stack& native, const Stack& python) {
  pb::Thread thread;
  MergeStacks(native, python, thread);
  std::string names;
  for (const pb::Frame& frame : thread.frames()) names += frame.function() + " ";
  return names;
}

TEST(StackBuilder, FoldsARunOfOneFrame) {
  StackBuilder builder;
  for (int i = 0; i < 5000; ++i) builder.Add({Python("recurse", "a.py", 1)});
  builder.Add({Python("recurse", "a.py", 2)});
  const Stack stack = std::move(builder).Take();
  ASSERT_EQ(stack.size(), 2);
  EXPECT_EQ(stack[0].frame.count(), 5000);
  EXPECT_EQ(stack[1].frame.line(), 2);
}

TEST(StackBuilder, KeepsBothEndsOfADeepStackAndCountsTheRest) {
  for (const std::uint32_t depth : {386U, 769U, 770U, 5000U}) {
    StackBuilder builder;
    for (std::uint32_t i = 1; i <= depth; ++i) builder.Add({Python("f", "a.py", i)});
    const Stack stack = std::move(builder).Take();
    ASSERT_EQ(stack.size(), 385);
    EXPECT_EQ(stack[191].frame.line(), 192);
    EXPECT_EQ(stack[192].frame.kind(), pb::Frame::KIND_OMITTED);
    EXPECT_EQ(stack[192].frame.count(), depth - 384);
    EXPECT_EQ(stack[193].frame.line(), depth - 191);
  }
}

TEST(MergeStacks, PythonFramesReplaceTheInterpreterThatRunsThem) {
  const Stack native = {{Libc("read"), 100},        {Interpreter("os_read"), 200},
                        {Interpreter("eval"), 300}, {Native("autograd"), 400},
                        {Interpreter("call"), 500}, {Interpreter("eval"), 600},
                        {Libc("_start"), 700}};
  // From 3.11, one native frame runs many Python frames, and only the outermost has a place.
  const Stack python = {{Python("inner"), 0}, {Python("hook"), 350}, {Python("test"), 600}};
  EXPECT_EQ(Merged(native, python), "read os_read inner hook autograd test _start ");
  EXPECT_EQ(Merged({native.begin(), native.begin() + 2}, python), "read os_read inner hook test ");
  EXPECT_EQ(Merged({}, python), "inner hook test ");
  EXPECT_EQ(Merged(native, {}), "read os_read eval autograd call eval _start ");
}

}  // namespace
}  // namespace torchdog::frames
