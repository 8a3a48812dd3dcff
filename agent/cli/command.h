// What each subcommand tells the parser. Only cli.cc knows CLI11, which is slow to compile.
#pragma once

#include <functional>
#include <map>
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
  std::string statuses;  // Empty for the usual ones.
  std::vector<Flag> flags;
  std::function<int(const Arguments&)> run;  // Returns the exit status.
};

Command RunCommand();
Command ExecCommand();
Command DumpCommand();
Command ReportCommand();
Command ReproCommand();
Command DoctorCommand();

}  // namespace torchdog
