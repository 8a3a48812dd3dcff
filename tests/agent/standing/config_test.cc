#include "agent/standing/config.h"

#include <gmock/gmock.h>

#include "agent/journal/journal.h"
#include "agent/standing/launches.h"
#include "agent/standing/work_folder.h"
#include "tests/support/errors.h"
#include "tests/support/scoped.h"

namespace torchdog {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;
using testing::StartsWith;

AgentConfig FullAgentConfig() {
  return ParseAgentConfig(R"(
server: host:1
token-file: secret/token
name: one
gpus: off
labels: {config: mine, rocm: 7.10}
work_dir: /work
keep_runs: 0
probe_interval: 5s
environments:
  - {name: system, python: python3}
  - name: nightly
    python: ../env/bin/python
    labels: {rocm: 8}
    setup: [./install, two words]
    setup_timeout: 1m
suites:
  - name: unit
    directory: tests
    args: [-k, a or b]
    variables: {FAST: 1}
    options: {stall-timeout: 9s, test_times: times.json, labels: {x: 1.10}}
)",
                          "/etc/dog");
}

pb::PollReply::Assignment AssignmentOfNightly() {
  pb::PollReply::Assignment assignment;
  assignment.set_run("--../key");
  assignment.set_cell(7);
  assignment.set_environment("nightly");
  assignment.mutable_wanted()->insert({{"suite", "unit"}, {"torch", "2.10"}});
  return assignment;
}

TEST(AgentConfig, ReadsEveryKeyWithPathsFromItsFolder) {
  const AgentConfig config = FullAgentConfig();
  EXPECT_EQ(config.settings.token_file, "/etc/dog/secret/token");
  EXPECT_EQ(config.settings.labels.at("rocm"), "7.10");
  EXPECT_EQ(config.work_dir, "/work");
  EXPECT_EQ(config.keep_runs, 0);
  EXPECT_EQ(config.probe_interval, Seconds(5));
  EXPECT_EQ(config.environments.at(0).python, "python3");
  EXPECT_EQ(config.environments.at(1).python, "/etc/env/bin/python");
  EXPECT_EQ(config.environments.at(1).setup_timeout, Seconds(60));
  EXPECT_EQ(config.suites.at(0).directory, "/etc/dog/tests");

  Settings settings;
  ApplyYaml(settings, config.suites.at(0).options);
  EXPECT_EQ(settings.stall_timeout, Seconds(9));
  EXPECT_EQ(settings.test_times, "/etc/dog/times.json");
  EXPECT_EQ(settings.labels.at("x"), "1.10");
}

TEST(AgentConfig, NeedsOnlyASuite) {
  const AgentConfig config = ParseAgentConfig("suites: [{name: a}]", "/etc");
  EXPECT_EQ(config.environments.at(0).name, "default");
  EXPECT_EQ(config.suites.at(0).directory, "/etc");
}

TEST(AgentConfig, SaysWhatIsWrongAndWhere) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "the file has no 'suites'"},
      {"\nsever: a:1", "line 2: unknown key 'sever'. Did you mean 'server'?"},
      {"\n\nserver: a", "line 3: server is 'a': expected HOST:PORT"},
      {"work_dir: ~/x", "line 1: '~' is not expanded"},
      {"labels: {runner: x}", "line 1: the labels 'runner' and 'suite' come from"},
      {"suites:\n- name: a\n- name: a", "line 3: two suites are named 'a'"},
      {"suites:\n- args: [a]", "line 2: each of the suites needs a name"},
      {"suites:\n- name: a b", "line 2: suite is 'a b'"},
      {"suites:\n- name: a\n  variables: {A=B: 1}", "line 3: 'A=B' is not the name of a variable"},
      {"suites:\n- name: a\n  options:\n    jobs: 1\n    retries: x", "line 5: retries is 'x'"},
      {"suites:\n- name: a\n  options:\n    jbs: 1", "line 4: unknown key 'jbs'"},
      {"suites:\n- name: a\n  options: {out: x}", "line 3: a suite cannot set 'out'"},
      {"environments:\n- name: a\n  setup: sh x", "line 3: setup must be a list of words"},
      {"environments:\n- name: a\n  setup: [x]", "line 2: give the 'python'"}};
  for (const auto& pair : cases) {
    EXPECT_THAT(ErrorOf([&] { ParseAgentConfig(pair.first, "/"); }), StartsWith(pair.second));
  }
}

TEST(Launches, GiveTheSetUpStepItsVersionsOnlyAsVariables) {
  const AgentConfig config = FullAgentConfig();
  const pb::Launch launch =
      SetupLaunch(config, Task::Accept(config, AssignmentOfNightly()), "gfx1100+gfx1101");
  EXPECT_THAT(launch.command(), ElementsAre("./install", "two words"));
  EXPECT_EQ(launch.directory(), "/etc/dog");
  EXPECT_THAT(launch.environment(),
              IsSupersetOf({"TORCHDOG_WANT_TORCH=2.10", "TORCHDOG_WANT_ROCM=",
                            "TORCHDOG_FAMILY=gfx110X-all", "TORCHDOG_TOKEN"}));
}

TEST(Launches, LabelARunFromTheConfigAndNeverFromTheRequest) {
  const AgentConfig config = FullAgentConfig();
  const pb::Launch launch =
      RunLaunch(config, Task::Accept(config, AssignmentOfNightly()), "/out", "/options", "gfx942");
  EXPECT_THAT(launch.command(),
              IsSupersetOf({"--run=--../key", "--out=/out", "--gpus=off", "--label=rocm=8",
                            "--label=config=mine", "--label=runner=one", "--label=suite=unit"}));
  EXPECT_THAT(launch.command(), Contains(HasSubstr("2.10")).Times(0));
  EXPECT_THAT(launch.environment(), IsSupersetOf({"FAST=1", "_TORCHDOG_CELL=7"}));
}

TEST(Launches, TakeNothingFromAServerOnTrust) {
  const AgentConfig config = FullAgentConfig();
  const auto error_with = [&](const std::string& key, const std::string& value) {
    pb::PollReply::Assignment assignment = AssignmentOfNightly();
    if (key == "run") {
      assignment.set_run(value);
    } else if (key == "environment") {
      assignment.set_environment(value);
    } else {
      (*assignment.mutable_wanted())[key] = value;
    }
    return ErrorOf([&] { Task::Accept(config, assignment); });
  };
  EXPECT_THAT(error_with("torch", "2.10 --index-url x"), HasSubstr("expected a version"));
  EXPECT_THAT(error_with("PATH", "x"), HasSubstr("not 'PATH'"));
  EXPECT_EQ(error_with("suite", "other"), "this runner has no suite 'other'");
  EXPECT_EQ(error_with("environment", "other"), "this runner has no environment 'other'");
  EXPECT_EQ(error_with("run", "a\nb"), "the run's key must be one line of text");
}

TEST(WorkFolder, PrunesOnlyItsOwnFoldersThatHaveNothingToSend) {
  const ScopedFolder scratch;
  WorkFolder work(scratch.path(), 1);
  const std::vector<Path> folders = {work.Begin(1), work.Begin(2), work.Begin(3), work.Begin(4),
                                     scratch.path() / "runs" / "0-mine"};
  MakeFolders(folders[4]);
  for (const Path& folder : {folders[0], folders[1], folders[3]}) {
    pb::Event event;
    event.mutable_run_started()->set_format(kJournalFormat);
    JournalWriter journal(folder / "journal.pb");
    journal.Append(event);
    event.mutable_attempt()->set_outcome(pb::OUTCOME_PASSED);
    if (folder != folders[1]) journal.Append(event);
    journal.Flush();
    WriteFile(folder / "unsent", "");
  }
  work.Prune();
  for (const Path& folder : folders)
    EXPECT_EQ(std::filesystem::exists(folder), folder != folders[1]);
  EXPECT_THAT(work.Unsent(), ElementsAre(folders[0]));
  work.End();
  EXPECT_THAT(work.Unsent(), ElementsAre(folders[0], folders[3]));
}

TEST(WorkFolder, IsForOneAgentAtATime) {
  const ScopedFolder scratch;
  const WorkFolder work(scratch.path(), 1);
  EXPECT_THAT(ErrorOf([&] { WorkFolder(scratch.path(), 1).End(); }),
              StartsWith("another agent is using"));
}

}  // namespace
}  // namespace torchdog
