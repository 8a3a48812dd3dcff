// GDB's machine interface, which rocgdb and cuda-gdb both speak.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace torchdog::gpu_stacks {

// A string, a tuple or a list.
struct MiValue {
  // The first item of that name, or an empty value.
  const MiValue& operator[](std::string_view key) const;

  std::string name;
  std::string text;
  std::vector<MiValue> items;
};

// Everything that the debugger said to one command. All its text is valid UTF-8.
struct MiReply {
  // Takes a line of output. True if that was the command's result, which ends the reply.
  bool Add(std::string_view line);
  bool ok() const { return error.empty(); }

  MiValue results;
  std::string error;
  bool lost = false;    // The debugger has died or run out of time, and will say no more.
  std::string console;  // What it would have shown to a person.
  std::string log;      // Warnings, and whatever was not MI at all.
};

// Sends one command, and waits for its reply.
using AskDebugger = std::function<MiReply(const std::string& command)>;

// The MI command that runs one of the console's.
std::string ConsoleCommand(std::string_view command);

}  // namespace torchdog::gpu_stacks
