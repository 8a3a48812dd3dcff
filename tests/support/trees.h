// Made-up threads and process trees, as a sample would show them.
#pragma once

#include <google/protobuf/text_format.h>

#include <cmath>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/frames.h"

namespace torchdog::frames {

using Frames = std::vector<pb::Frame>;  // Innermost first.

// `fields` is in protobuf's text format.
template <typename Message>
Message With(Message message, const std::string& fields) {
  if (!google::protobuf::TextFormat::MergeFromString(fields, &message)) {
    throw std::invalid_argument(fields);
  }
  return message;
}

inline pb::Frame WithLocals(pb::Frame frame, double value) {
  frame.set_locals(static_cast<std::uint64_t>(value));
  return frame;
}

inline pb::Frame Library(const std::string& function, const std::string& file) {
  return Python(function, "/env/lib/python3.12/" + file);
}

inline pb::Frame Torch(const std::string& function, const std::string& file) {
  return Library(function, "site-packages/torch/" + file);
}

inline pb::Frame Hip(const std::string& function) { return Native(function, "libamdhip64.so.7"); }
inline pb::Frame AllReduce() { return Torch("all_reduce", "distributed/distributed_c10d.py"); }

inline pb::Thread Running(const Frames& stack, double cpu_s = 0) {
  pb::Thread thread = Thread(stack);
  thread.set_state(pb::Thread::STATE_RUNNING);
  thread.set_cpu_s(cpu_s);
  return thread;
}

inline pb::Thread Waiting(const Frames& stack, const std::string& wait, double sleeps = 1) {
  pb::Thread thread = With(Thread(stack), "wait {" + wait + "}");
  thread.set_sleeps(static_cast<std::uint64_t>(sleeps));
  return thread;
}

// On a lock, with no timeout.
inline pb::Thread Blocked(const Frames& stack, double sleeps = 1) {
  return Waiting(stack, "kind: KIND_LOCK call: 'futex' untimed: true internal: true", sleeps);
}

inline pb::Thread AwaitingChild(const Frames& stack, std::uint32_t pid) {
  pb::Thread thread = Waiting(stack, "kind: KIND_CHILD call: 'wait4' untimed: true internal: true");
  thread.mutable_wait()->add_pids(pid);
  return thread;
}

// At time `t`, of a thread that has slept for `period` again and again since time 0.
inline pb::Thread Sleeping(const Frames& stack, double period, double t,
                           const std::string& wait = "kind: KIND_SLEEP call: 'nanosleep'") {
  pb::Thread thread = Waiting(stack, wait, 1 + (t / period));
  thread.mutable_wait()->set_remaining_s(period - std::fmod(t, period));
  return thread;
}

// Its threads are numbered from its pid.
inline pb::Process Process(std::uint32_t pid, std::uint32_t parent,
                           const std::vector<pb::Thread>& threads) {
  pb::Process process = With(pb::Process(), "command: '/env/bin/python' python: '3.12'");
  process.set_pid(pid);
  process.set_parent(parent);
  for (const pb::Thread& thread : threads) {
    *process.add_threads() = thread;
    process.mutable_threads()->rbegin()->set_tid(pid++);
    process.set_cpu_s(process.cpu_s() + thread.cpu_s());
  }
  return process;
}

inline constexpr std::uint32_t kWorker = 10;

inline pb::Process Worker(const std::vector<pb::Thread>& threads) {
  return Process(kWorker, 1, threads);
}

inline pb::Process Child(const pb::Thread& thread, std::uint32_t pid = 20) {
  return Process(pid, kWorker, {thread});
}

inline pb::Snapshot Tree(const std::vector<pb::Process>& processes) {
  pb::Snapshot snapshot;
  for (const pb::Process& process : processes) *snapshot.add_processes() = process;
  return snapshot;
}

inline pb::Snapshot Alone(const pb::Thread& thread) { return Tree({Worker({thread})}); }

}  // namespace torchdog::frames
