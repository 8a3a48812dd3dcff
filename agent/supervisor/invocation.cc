#include "agent/supervisor/invocation.h"

#include <algorithm>

#include "agent/os/system.h"
#include "common/test_id.h"
#include "common/text.h"

namespace torchdog {
namespace {

std::vector<std::string> Join(std::vector<std::string> first,
                              const std::vector<std::string>& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

// The same id can be a different test under each of these.
std::string TestSwitches() {
  std::string text;
  for (const auto& [name, value] : Environment()) {
    if (name.starts_with("PYTORCH_TEST_") || name.starts_with("PYTORCH_TESTING_")) {
      text += name + "=" + ShellQuote(value) + " ";
    }
  }
  return text;
}

}  // namespace

std::vector<std::string> Invocation::Worker() const {
  return Join({python, "-m", "pytest", "-p", "torchdog_plugin"}, args);
}

std::vector<std::string> Invocation::ScriptWorker(const Path& file) const {
  return Join(
      {python, file, "--use-pytest", "-p", "torchdog_plugin", "--rootdir=" + rootdir.string()},
      args);
}

std::string Invocation::Repro(const Path& file, std::string_view test, bool as_script) const {
  std::vector<std::string> options = args;
  for (const std::string& positional : positionals) {
    // The last, since an option before it may have the same value.
    const auto found = std::find(options.rbegin(), options.rend(), positional);
    if (found != options.rend()) options.erase(std::next(found).base());
  }
  const std::string path = file.lexically_proximate(directory);
  std::vector<std::string> words = {python, "-m", "pytest"};
  if (as_script) words = {python, path, "--use-pytest"};
  words = Join(std::move(words), options);
  // A script always selects the whole of itself, so only -k can narrow it.
  if (!as_script) {
    words.push_back(path + std::string(test.substr(FileOfTest(test).size())));
  } else if (test != FileOfTest(test)) {
    words.insert(words.end(), {"-k", std::string(NameOfTest(test))});
  }

  std::string command = "cd " + ShellQuote(directory.string()) + " && " + TestSwitches();
  for (const std::string& word : words) command += ShellQuote(word) + " ";
  command.pop_back();
  return ValidUtf8(command);
}

}  // namespace torchdog
