// The files of a run folder, read back with real parsers.

#include "agent/report/reports.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <pugixml.hpp>

#include "tests/support/scoped.h"
#include "tests/support/story.h"
#include "tests/support/trees.h"

namespace torchdog {
namespace {

class ReportsTest : public testing::Test {
 protected:
  void Write() {
    const RunFolder run = story_.Write(folder_.path());
    std::vector<std::string> warnings;
    const Ledger ledger = ReadLedger(run, warnings);
    WriteReports(run, ledger, Judge(ledger), frames::Rules());
    ASSERT_TRUE(junit_.load_file(run.JUnit().c_str()));
  }

  std::string Text(const Path& file) const { return ReadFile(folder_.path() / file).value_or(""); }
  std::string JsonAt(const Path& file, const std::string& pointer) const {
    const auto value = nlohmann::json::parse(Text(file)).at(nlohmann::json::json_pointer(pointer));
    return value.is_string() ? value.get<std::string>() : value.dump();
  }
  std::string Result(const std::string& pointer) const { return JsonAt("results.json", pointer); }
  std::string XPath(const char* query) const {
    return pugi::xpath_query(query).evaluate_string(junit_);
  }

  // "classname name tag:type..." for each test case.
  std::vector<std::string> TestCases() const {
    std::vector<std::string> cases;
    for (const pugi::xpath_node& found : junit_.select_nodes("//testcase")) {
      std::string& text = cases.emplace_back(found.node().attribute("classname").value());
      text.append(" ").append(found.node().attribute("name").value());
      for (const pugi::xml_node child : found.node()) {
        text.append(" ").append(child.name()).append(":").append(child.attribute("type").value());
      }
    }
    return cases;
  }

  Story story_;
  ScopedFolder folder_;
  pugi::xml_document junit_;
};

TEST_F(ReportsTest, JUnitHoldsEveryTestUnderPytestsNames) {
  story_.Start();
  story_.Find({"t/a.py", "t/broken.py"});
  story_.Collect("t/a.py", {"t/a.py::A::B::ok[x::y]", "t/a.py::bad", "t/a.py::flaky",
                            "t/a.py::skip", "t/a.py::xfail", "t/a.py::hang", "t/a.py::left"});
  story_.Try("t/a.py::A::B::ok[x::y]", pb::OUTCOME_PASSED, 0.25);
  story_.Try("t/a.py::bad", pb::OUTCOME_FAILED).set_message("first");
  story_.Try("t/a.py::bad", pb::OUTCOME_FAILED).set_message("second");
  story_.Try("t/a.py::flaky", pb::OUTCOME_ERROR);
  story_.Try("t/a.py::flaky", pb::OUTCOME_PASSED);
  story_.Try("t/a.py::skip", pb::OUTCOME_SKIPPED);
  story_.Try("t/a.py::xfail", pb::OUTCOME_XFAILED);
  story_.Hang("t/a.py::hang");
  story_.Try("t/broken.py", pb::OUTCOME_ERROR);
  story_.Finish(pb::RunFinished::ENDING_STOPPED);
  Write();
  EXPECT_THAT(TestCases(),
              testing::ElementsAre("t.a.A.B ok[x::y]", "t.a bad failure:failed rerunFailure:failed",
                                   "t.a flaky flakyFailure:error", "t.a skip skipped:pytest.skip",
                                   "t.a xfail skipped:pytest.xfail", "t.a hang failure:hung",
                                   "t.a left skipped:not_run", " t.broken error:error"));
  EXPECT_EQ(XPath("concat(//@tests, ' ', //@failures, ' ', //@errors, ' ', //@skipped)"),
            "8 2 1 3");
  EXPECT_EQ(XPath("//testcase[1]/@time"), "0.250");
  EXPECT_EQ(XPath("//testcase[@name='bad']/failure/@message"), "second");
  EXPECT_THAT(XPath("//testcase[@name='hang']/failure"),
              testing::StartsWith("HANG in t/a.py::hang (call)\n  The reason."));
  EXPECT_EQ(Result("/counts"),
            R"({"error":1,"failed":1,"flaky":1,"hung":1,"not_run":1,"passed":1,"skipped":1,)"
            R"("xfailed":1})");
  EXPECT_EQ(Result("/tests/1/attempts/0/signature"), "v1 failure: first");
}

TEST_F(ReportsTest, JUnitIsRedForIncidentsThatNoOutcomeShows) {
  story_.StartWith({"a.py::x"});
  story_.Hang("a.py::x");
  story_.Try("a.py::x", pb::OUTCOME_PASSED);
  story_.Incident(pb::Incident::KIND_CRASH, "");
  story_.Finish();
  Write();
  EXPECT_THAT(TestCases(), testing::ElementsAre("a x failure:hang flakyFailure:hung",
                                                "torchdog exit-of-worker-1 error:crash"));
  EXPECT_EQ(Result("/status"), "1");
  EXPECT_EQ(Result("/incidents/1/test"), "null");
}

TEST_F(ReportsTest, JUnitIsGreenWhenTheUserAllowsFlakyIncidents) {
  story_.StartWith({"a.py::x"}).set_allow_flaky_incidents(true);
  story_.Hang("a.py::x");
  story_.Try("a.py::x", pb::OUTCOME_PASSED);
  story_.Finish();
  Write();
  EXPECT_THAT(TestCases(), testing::ElementsAre("a x flakyFailure:hung"));
  EXPECT_EQ(Result("/status"), "0");
}

TEST_F(ReportsTest, AKilledRunIsNotGreen) {
  story_.StartWith({"a.py::x"});
  story_.Begin("a.py::x");
  Write();
  EXPECT_THAT(TestCases(), testing::ElementsAre("a x skipped:not_run", "torchdog run error:run"));
  EXPECT_EQ(Result("/status"), "3");
  EXPECT_EQ(Result("/incidents/0/kind"), "infra");
  EXPECT_EQ(JsonAt(Result("/incidents/0/snapshot"), "/gaps/0"), "no snapshot could be taken");
}

TEST_F(ReportsTest, AnIncidentHasTheContractsFieldsAndAFolder) {
  story_.StartWith({"a.py::x"}).mutable_labels()->insert({"arch", "gfx1151"});
  pb::Incident& incident = story_.Hang("a.py::x");
  incident = frames::With(incident, R"(after_test: 'a.py::w' cause: CAUSE_GPU_WAIT snapshot {
      processes {resident_bytes: 5000000000 fault {address: 0} threads {
        state: STATE_RUNNING cpu_s: 0.1 frames {function: 'f' offset: 255}}}})");
  story_.Finish();
  Write();
  for (const auto& [pointer, value] : {std::pair{"/format", "1"},
                                       {"/labels/arch", "gfx1151"},
                                       {"/tests/0/outcome", "hung"},
                                       {"/tests/0/duration_s", "1.0"},
                                       {"/incidents/0/kind", "hang"},
                                       {"/incidents/0/phase", "call"},
                                       {"/incidents/0/test", "a.py::x"},
                                       {"/incidents/0/after_test", "a.py::w"},
                                       {"/incidents/0/signature", "v1 signature"},
                                       {"/incidents/0/cause", "gpu_wait"},
                                       {"/incidents/0/snapshot", "incidents/1/snapshot.json"}}) {
    EXPECT_EQ(Result(pointer), value) << pointer;
  }
  EXPECT_EQ(JsonAt("incidents/1/snapshot.json", "/processes/0"),
            R"({"fault":{"address":"0x0"},"resident_bytes":5000000000,"threads":[{"cpu_s":0.1,)"
            R"("frames":[{"function":"f","offset":"0xff"}],"state":"running"}]})");
  EXPECT_THAT(Text(Result("/incidents/0/text")), testing::StartsWith("HANG in a.py::x (call)"));
}

TEST_F(ReportsTest, HostileTextBreaksNeitherFile) {
  const std::string hostile =
      std::string("<a b=\"&amp;\">]]> \\ {} \n\x1b[31m\xf0\x9f\x90\x95 \x08\xef\xbf\xbf") + '\0' +
      "end";
  const std::string in_xml =
      "<a b=\"&amp;\">]]> \\ {} \n\xf0\x9f\x90\x95 \\x08\\xef\\xbf\\xbf\\x00end";
  const std::string id = "a.py::x[" + hostile + "]";
  story_.StartWith({id}).mutable_labels()->insert({"runner", hostile});
  pb::Attempt& attempt = story_.Try(id, pb::OUTCOME_FAILED);
  attempt.set_message(hostile);
  attempt.set_details(hostile);
  attempt.set_output(hostile);
  attempt.add_properties()->set_value(hostile);
  story_.Finish();
  Write();
  EXPECT_EQ(Result("/tests/0/id"), id);
  for (const char* pointer :
       {"/labels/runner", "/tests/0/attempts/0/message", "/tests/0/attempts/0/output"}) {
    EXPECT_EQ(Result(pointer), hostile) << pointer;
  }
  EXPECT_EQ(XPath("//testcase/@name"), "x[" + in_xml + "]");
  for (const char* query : {"//failure/@message", "//failure", "//system-out",
                            "//testcase//property/@value", "//testsuite/properties//@value"}) {
    EXPECT_EQ(XPath(query), in_xml) << query;
  }
}

}  // namespace
}  // namespace torchdog
