// The command line of a program that has subcommands. Only command_line.cc knows CLI11, which is
// slow to compile.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace torchdog {

struct Flag {
  std::string name;        // "--out"
  std::string value_name;  // Empty for a switch, whose value is "true".
  std::string help;
};

struct Arguments {
  // The last value given for a flag, or `otherwise`.
  std::string Last(const std::string& flag, const std::string& otherwise = "") const {
    const auto found = flags.find(flag);
    return found == flags.end() ? otherwise : found->second.back();
  }

  std::map<std::string, std::vector<std::string>> flags;
  std::vector<std::string> operands;  // With whatever follows "--".
};

struct Command {
  std::string name;
  std::string operands;  // As the usage line shows them.
  std::string summary;
  std::string examples;
  std::string statuses;  // Empty for the program's usual ones.
  std::vector<Flag> flags;
  std::function<int(const Arguments&)> run;  // Returns the exit status.
};

struct Program {
  std::string name;
  std::string summary;
  std::string examples;
  std::string statuses;
  std::vector<Command> commands;
};

// Runs the command that the first word names, or prints help. Returns the exit status. Throws
// UsageError, and whatever the command throws.
int RunCommandLine(const Program& program, std::span<const std::string> words);

}  // namespace torchdog
