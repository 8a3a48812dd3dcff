#include "agent/supervisor/interpreter.h"

#include <fmt/core.h>

#include "agent/os/kept_tree.h"
#include "agent/os/system.h"
#include "agent/supervisor/output_log.h"
#include "common/error.h"
#include "common/text.h"
#include "embedded/plugin.h"

namespace torchdog {
namespace {

constexpr Seconds kProbeTimeout{60};
constexpr std::uint64_t kOldestPytest = 7;

Path Locate(const std::string& name) {
  if (!name.empty()) {
    if (const auto path = FindProgram(name)) return *path;
    throw UsageError(fmt::format("the interpreter '{}' does not exist, or is not a program", name));
  }
  for (const char* usual : {"python", "python3"}) {
    if (const auto path = FindProgram(usual)) return *path;
  }
  throw MachineError("there is no python or python3 on PATH; name an interpreter with --python");
}

// Returns what the probe printed.
std::string Probe(EventLoop& loop, const Path& python) {
  pb::Launch launch;
  for (const std::string_view word : {std::string_view(python.native()), std::string_view("-c"),
                                      embedded::Plugin().at("probe.py")}) {
    launch.add_command(std::string(word));
  }
  CappedText output;
  std::string problem;
  const auto end = [&](std::string why) {
    problem = std::move(why);
    loop.Stop();
  };
  const KeptTree tree(loop, launch,
                      {.output = [&](std::string_view bytes) { output.Add(bytes); },
                       .cannot_start = end,
                       .exited = [&](const KeptTree::Exit&) { loop.Stop(); }});
  Timer timeout(loop);
  timeout.Start(kProbeTimeout,
                [&] { end("it did not answer in " + FormatDuration(kProbeTimeout)); });
  loop.OnStopSignal([&](const std::string& name) { throw Cancelled(name); });
  loop.Run();
  loop.OnStopSignal({});
  if (!problem.empty()) {
    throw MachineError(fmt::format("cannot run {}: {}", python.string(), problem));
  }
  return output.Text();
}

std::string FirstSet(std::initializer_list<const char*> variables, std::string otherwise) {
  for (const char* name : variables) {
    if (std::string value = GetVariable(name).value_or(""); !value.empty()) return value;
  }
  return otherwise;
}

}  // namespace

Interpreter Interpreter::Find(EventLoop& loop, const std::string& name) {
  Interpreter interpreter{.path = Locate(name)};
  const std::string output = Probe(loop, interpreter.path);
  for (const std::string_view line : Lines(output)) {
    const std::vector<std::string_view> fields = Split(line, '\t');
    if (fields.size() == 3 && fields[0].ends_with("torchdog-probe")) {
      interpreter.versions.emplace(fields[1], fields[2]);
    }
  }
  if (!interpreter.versions.contains("python")) {
    throw MachineError(fmt::format("{} is not a working Python 3: {}", interpreter.path.string(),
                                   Trim(output).empty() ? "it printed nothing" : LastLine(output)));
  }
  return interpreter;
}

void Interpreter::RequirePytest() const {
  const std::string python = ShellQuote(path.string());
  const auto version = versions.find("pytest");
  if (version == versions.end()) {
    throw MachineError(
        fmt::format("{0} has no pytest; install it with: {0} -m pip install pytest", python));
  }
  if (ParseUnsigned(Split(version->second, '.').front()).value_or(kOldestPytest) < kOldestPytest) {
    throw MachineError(fmt::format("{} has pytest {}, but torchdog needs {} or later", python,
                                   version->second, kOldestPytest));
  }
}

std::map<std::string, std::string> DetectLabels(const Interpreter* interpreter) {
  std::map<std::string, std::string> labels;
  if (interpreter != nullptr) labels = interpreter->versions;
  labels.erase("pytest");
  labels["os"] = OsName();
  labels["config"] = FirstSet({"TEST_CONFIG"}, "default");
  labels["runner"] = FirstSet({"RUNNER_NAME"}, HostName());
  return labels;
}

void InstallPlugin(const Path& folder) {
  MakeFolders(folder / "torchdog_plugin");
  for (const auto& [name, source] : embedded::Plugin()) {
    if (name.starts_with("torchdog_plugin/")) WriteFile(folder / name, source);
  }
}

void InstallEntryPoint(const Path& folder) {
  const Path package = folder / "torchdog-0.dist-info";
  MakeFolders(package);
  WriteFile(package / "METADATA", "Metadata-Version: 2.1\nName: torchdog\nVersion: 0\n");
  // Named for its module, so that pytest knows it again if PYTEST_PLUGINS asks for it too.
  WriteFile(package / "entry_points.txt",
            "[pytest11]\ntorchdog_plugin.watch = torchdog_plugin.watch\n");
}

}  // namespace torchdog
