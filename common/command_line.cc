#include "common/command_line.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

std::string Overview(const Program& program) {
  std::string text = fmt::format("{}.\n\nUsage: {} COMMAND [OPTIONS]\n\nCommands:\n",
                                 program.summary, program.name);
  for (const Command& command : program.commands) {
    text += fmt::format("  {:12}{}\n", command.name, command.summary);
  }
  return fmt::format("{}\nExamples:\n{}\n\n{}\n", text, program.examples, program.statuses);
}

std::string Help(const Program& program, const Command& command) {
  std::string text = fmt::format("{}.\n\nUsage: {} {} [OPTIONS] {}\n\nOptions:\n", command.summary,
                                 program.name, command.name, command.operands);
  for (const Flag& flag : command.flags) {
    text += fmt::format("  {:25} {}\n", flag.name + " " + flag.value_name, flag.help);
  }
  return fmt::format("{}\nExamples:\n{}\n\n{}\n", text, command.examples,
                     command.statuses.empty() ? program.statuses : command.statuses);
}

[[noreturn]] void RejectFlag(const Command& command, const std::string& word) {
  std::vector<std::string> known;
  known.reserve(command.flags.size());
  for (const Flag& flag : command.flags) known.push_back(flag.name);
  const std::string name = word.substr(0, word.find('='));
  std::string hint = DidYouMean(name, known);
  if (hint.empty() && command.operands.starts_with("-- ")) {
    hint =
        fmt::format(" Put it after '--' to pass it on: torchdog {} -- {} ...", command.name, word);
  }
  throw UsageError(fmt::format("'{}' has no option {}.{}", command.name, name, hint));
}

// Nothing if help was asked for.
std::optional<Arguments> Parse(const Command& command, std::span<const std::string> words) {
  const auto separator = std::ranges::find(words, "--");
  Arguments arguments;
  CLI::App app;
  app.allow_extras();
  for (const Flag& flag : command.flags) {
    const auto store = [&arguments, &flag](const CLI::results_t& values) {
      arguments.flags[flag.name] = values;
      return true;
    };
    CLI::Option* option = app.add_option(flag.name, CLI::callback_t(store));
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (flag.value_name.empty()) option->expected(0)->default_str("true");
  }
  try {
    app.parse(std::vector(std::make_reverse_iterator(separator), words.rend()));
  } catch (const CLI::CallForHelp&) {
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  for (const std::string& word : app.remaining()) {
    if (word.starts_with('-') && !ParseUnsigned(word.substr(1))) RejectFlag(command, word);
    arguments.operands.push_back(word);
  }
  if (separator != words.end()) {
    arguments.operands.insert(arguments.operands.end(), separator + 1, words.end());
  }
  return arguments;
}

}  // namespace

int RunCommandLine(const Program& program, std::span<const std::string> words) {
  const std::vector<Command>& commands = program.commands;
  if (words.empty()) {
    fmt::print(stderr, "{}", Overview(program));
    return kExitUsage;
  }
  const std::string& name = words.front();
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    fmt::print("{}",
               name == "--version" ? program.name + " " TORCHDOG_VERSION "\n" : Overview(program));
    return kExitGreen;
  }
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) {
    std::vector<std::string> known;
    known.reserve(commands.size());
    for (const Command& other : commands) known.push_back(other.name);
    throw UsageError(fmt::format("there is no command '{}'.{} See {} --help.", name,
                                 DidYouMean(name, known), program.name));
  }
  if (const auto arguments = Parse(*command, words.subspan(1))) {
    return command->run(*arguments);
  }
  fmt::print("{}", Help(program, *command));
  return kExitGreen;
}

}  // namespace torchdog
