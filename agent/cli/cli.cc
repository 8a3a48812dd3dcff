#include "agent/cli/cli.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "agent/cli/command.h"
#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

constexpr const char* kStatuses = R"(Exit status:
  0  green
  1  a test failed, hung or crashed
  2  wrong usage or configuration
  3  the machine is at fault, or the run is incomplete)";

std::string Overview(const std::vector<Command>& commands) {
  std::string text =
      "torchdog runs PyTorch test suites, says where each hang or crash happened, and runs the "
      "rest.\n\nUsage: torchdog COMMAND [OPTIONS]\n\nCommands:\n";
  for (const Command& command : commands) {
    text += fmt::format("  {:8}{}\n", command.name, command.summary);
  }
  return fmt::format(
      "{}\nExamples:\n  torchdog run -- test/test_nn.py -k 'not large'\n"
      "  torchdog exec -- python test/run_test.py\n  torchdog run --help\n\n{}\n",
      text, kStatuses);
}

std::string Help(const Command& command) {
  std::string text = fmt::format("{}.\n\nUsage: torchdog {} [OPTIONS] {}\n\nOptions:\n",
                                 command.summary, command.name, command.operands);
  for (const Flag& flag : command.flags) {
    text += fmt::format("  {:25}{}\n", flag.name + " " + flag.value_name, flag.help);
  }
  return fmt::format("{}\nExamples:\n{}\n\n{}\n", text, command.examples,
                     command.statuses.empty() ? kStatuses : command.statuses);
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
    if (word.starts_with('-')) RejectFlag(command, word);
    arguments.operands.push_back(word);
  }
  if (separator != words.end()) {
    arguments.operands.insert(arguments.operands.end(), separator + 1, words.end());
  }
  return arguments;
}

}  // namespace

int RunCommandLine(const std::vector<std::string>& words) {
  const std::vector<Command> commands = {RunCommand(),    ExecCommand(),  DumpCommand(),
                                         ReportCommand(), ReproCommand(), DoctorCommand()};
  if (words.empty()) {
    fmt::print(stderr, "{}", Overview(commands));
    return kExitUsage;
  }
  const std::string& name = words.front();
  if (name == "--help" || name == "-h" || name == "help" || name == "--version") {
    fmt::print("{}", name == "--version" ? "torchdog " TORCHDOG_VERSION "\n" : Overview(commands));
    return kExitGreen;
  }
  const auto command = std::ranges::find(commands, name, &Command::name);
  if (command == commands.end()) {
    std::vector<std::string> known;
    known.reserve(commands.size());
    for (const Command& other : commands) known.push_back(other.name);
    throw UsageError(fmt::format("there is no command '{}'.{} See torchdog --help.", name,
                                 DidYouMean(name, known)));
  }
  if (const auto arguments = Parse(*command, std::span(words).subspan(1))) {
    return command->run(*arguments);
  }
  fmt::print("{}", Help(*command));
  return kExitGreen;
}

}  // namespace torchdog
