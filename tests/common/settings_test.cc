#include "common/settings.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "tests/support/errors.h"
#include "tests/support/frames.h"

namespace torchdog {
namespace {

const Option& OptionNamed(const std::string& name) {
  return *std::ranges::find(Options(), name, &Option::name);
}

TEST(Settings, ReadsEveryKindOfValueFromYaml) {
  Settings settings;
  ApplyYaml(settings, R"(
python: /env/bin/python
jobs: 4
retries: "0"
stall-timeout: 1m30s
deadline: 7200
overwrite: Yes
shard: 2/6
launcher: pytorch
labels: {rocm: 7.10, my-key: a b}
frames: {gpu_wait: [{function: ^my_sync$}]}
)");
  EXPECT_EQ(settings.python, "/env/bin/python");
  EXPECT_EQ(settings.jobs, 4);
  EXPECT_EQ(settings.retries, 0);
  EXPECT_EQ(settings.stall_timeout.count(), 90);
  EXPECT_EQ(settings.deadline, Seconds(7200));
  EXPECT_TRUE(settings.overwrite);
  EXPECT_EQ(settings.shard.index, 2);
  EXPECT_EQ(settings.shard.count, 6);
  EXPECT_EQ(settings.launcher, Launcher::kPytorch);
  // As text: 7.10 is not 7.1.
  EXPECT_EQ(settings.labels, (decltype(settings.labels){{"rocm", "7.10"}, {"my-key", "a b"}}));
  EXPECT_TRUE(settings.frames.Is(FrameRole::kGpuWait, frames::Native("my_sync")));
  EXPECT_TRUE(settings.frames.Is(FrameRole::kGpuWait, frames::Native("hipDeviceSynchronize")));
}

TEST(Settings, ReadsYamlHoweverItWasSaved) {
  for (const char* text :
       {"jobs: 3", "# mine\rjobs: 3\r", "labels:\n\u00a0\u00a0a: b\njobs:\u00a03\u00a0",
        "# mine\r\njobs: 3\r\n\r\n", "---\njobs: 3\n...\n", "---\njobs: 3\n---\n", "{\"jobs\": 3}",
        "labels:\ntimeouts:\njobs: 3"}) {
    Settings settings;
    ApplyYaml(settings, text);
    EXPECT_EQ(settings.jobs, 3) << text;
  }
}

TEST(Settings, AMistakeInYamlNamesItsLineAndItsCause) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"jobs: 1\nstall_timout: 5s",
       "line 2: unknown key 'stall_timout'. Did you mean 'stall_timeout'?"},
      {"zzzzzzzz: 1", "line 1: unknown key 'zzzzzzzz'. Keys: "},
      {"test_timeout: 1s\ntest-timeout: 2s", "line 2: 'test-timeout' is given twice"},
      {"jobs: 0", "line 1: jobs is '0': expected a whole number from 1 to 1024"},
      {"jobs: [1, 2]", "line 1: jobs needs a single value"},
      {"jobs:\n\n# none\nretries: 1", "line 1: jobs needs a single value"},
      {"deadline: soon", "line 1: deadline is 'soon': expected a duration above zero"},
      {"overwrite: maybe", "line 1: overwrite is 'maybe': expected true or false"},
      {"- jobs: 1", "line 1: the file must be 'key: value' pairs"},
      {"jobs: 1\n---\njobs: 2", "line 3: a second YAML document"},
      {"jobs: 1\nlabels: {a: b", "line 2: "},
      {"labels:\r\n\ta: b", "line 2: indent with spaces, not tabs"},
      {"```yaml\njobs: 1\n```", "line 1: '```yaml' is not valid YAML: "},
      {"timeouts:\n- match: *slow*", "line 2: '- match: *slow*' is not valid YAML: "},
      {"labels:\n  a b: c", "line 2: a label's key may hold only"},
      {"labels:\n  a:\n  b: c", "line 2: a needs a single value"},
      {"timeouts: {match: a}", "line 1: timeouts must be a list"},
      {"timeouts:\n- match: a", "line 2: give 'match', and 'stall_timeout' or 'test_timeout'"},
      {"timeouts:\n- match: a\n  test_timeout: 0", "line 3: expected a duration above zero"},
      {"isolation:\n- match: a.py", "line 2: give both 'match' and 'process'"},
      {"isolation:\n- {match: 'a.py::t', process: test}", "line 2: the pattern must match files"},
      {"frames:\n  idle:\n  - function: '('", "line 3: bad regex: "},
      {"frames:\n  idle:\n  - except_file: a", "line 3: give a function, a module or a file"}};
  for (const auto& one : cases) {
    Settings settings;
    EXPECT_THAT(ErrorOf([&] { ApplyYaml(settings, one.first); }), testing::StartsWith(one.second));
  }
}

TEST(Settings, ABadValueNamesWhereItCameFrom) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases = {
      {"shard", {"0/2", "3/2", "1/0", "1", "-1/2", "1/2/3", "4294967297/4294967298"}},
      {"retries", {"-1", "1.5", "", "18446744073709551616"}},
      {"test_timeout", {"0", "-5s", "5 parsecs", "9999d"}},
      {"label", {"arch", "=x", "a=two\nlines", "a=\xff"}},
      {"isolate", {"a.py=class", "=test"}},
      {"launcher", {"unittest"}}};
  Settings settings;
  for (const auto& [name, values] : cases) {
    const Option& option = OptionNamed(name);
    for (const std::string& value : values) {
      EXPECT_THAT(ErrorOf([&] { option.Apply(settings, value, "HERE"); }),
                  testing::StartsWith("HERE is '" + value + "': "));
    }
  }
}

TEST(Settings, AnOptionHasAFlagAndAVariable) {
  EXPECT_EQ(OptionNamed("stall_timeout").Flag(), "--stall-timeout");
  EXPECT_EQ(OptionNamed("stall_timeout").Variable(), "TORCHDOG_STALL_TIMEOUT");
}

TEST(Settings, IsolationFlagsBeatTheFileWhichBeatsTheBuiltInTable) {
  Settings settings;
  ApplyYaml(settings, R"(
isolation:
  - {match: test_cuda_trace.py, process: shared}
  - {match: "test_cuda_t*.py", process: test})");
  OptionNamed("isolate").Apply(settings, "test_cuda_two.py", "--isolate");
  EXPECT_EQ(settings.IsolationOf("test/test_cuda_two.py"), Isolation::kFile);
  EXPECT_EQ(settings.IsolationOf("test/test_cuda_trace.py"), Isolation::kNone);
  EXPECT_EQ(settings.IsolationOf("test/test_cuda_ten.py"), Isolation::kTest);
  EXPECT_EQ(settings.IsolationOf("test/distributed/test_c10d_gloo.py"), Isolation::kTest);
  EXPECT_EQ(settings.IsolationOf("test/test_nn.py"), Isolation::kNone);
}

TEST(Settings, WhatTheWatchdogJudgesBySurvivesBeingStored) {
  Settings given;
  ApplyYaml(given, R"(
stall_timeout: 250ms
fixed_stall_timeout: on
timeouts: [{match: "*slow: [1] #", test_timeout: 300d}, {match: "null", stall_timeout: 1s}]
frames: {idle: [{function: '^a\d{2}: "b"$'}]})");
  Settings stored;
  ApplyYaml(stored, WatchdogYaml(given));
  EXPECT_EQ(stored.stall_timeout.count(), 0.25);
  EXPECT_TRUE(stored.fixed_stall_timeout);
  ASSERT_EQ(stored.timeouts.size(), 2);
  EXPECT_EQ(stored.timeouts[0].pattern, "*slow: [1] #");
  EXPECT_EQ(stored.timeouts[0].test, Seconds(300 * 86400));
  EXPECT_EQ(stored.timeouts[0].stall, std::nullopt);
  EXPECT_EQ(stored.timeouts[1].pattern, "null");
  EXPECT_TRUE(stored.frames.Is(FrameRole::kIdle, frames::Native("a12: \"b\"")));
}

}  // namespace
}  // namespace torchdog
