#include <gmock/gmock.h>

#include "common/error.h"
#include "tests/agent/import/imported.h"

namespace torchdog::importer {
namespace {

using FileTexts = std::vector<std::string>;

std::string XmlCase(const std::string& name, const std::string& inside = "") {
  return fmt::format(R"(<testcase classname="T" name="{}" file="test_a.py" time="1">{}</testcase>)",
                     name, inside);
}

std::string XmlSuite(const std::string& cases, const std::string& time = "") {
  return fmt::format(R"(<testsuites><testsuite timestamp="{}">{}</testsuite></testsuites>)", time,
                     cases);
}

constexpr const char* kXmlRerun = R"(<rerun message="E: early"/>)";
constexpr const char* kXmlFailure = R"(<failure message="E: whole message">trace</failure>)";

TEST(ImportedJUnit, BothShapesOfRerunsReadAlike) {
  const std::string twice = std::string(kXmlRerun) + kXmlRerun;
  const std::string nested = XmlCase("x", twice) + XmlCase("y", twice + kXmlFailure);
  const std::string separate = XmlCase("x", kXmlRerun) + XmlCase("x", kXmlRerun) + XmlCase("x") +
                               XmlCase("y", kXmlRerun) + XmlCase("y", kXmlRerun) +
                               XmlCase("y", kXmlFailure);
  for (const std::string& cases : {nested, separate}) {
    const Imported run(XmlSuite(cases));
    EXPECT_EQ(run.Outcomes(), "test_a.py::T::x flaky, test_a.py::T::y failed");
    EXPECT_EQ(run.Attempts("test_a.py::T::x").size(), 3);
    EXPECT_EQ(run.Attempts("test_a.py::T::y").size(), 3);
  }
}

TEST(ImportedJUnit, AnotherMonthsPassIsNoRetry) {
  const std::string log =
      Stamped("05:00:00", "test_a.py::T::x FAILED [100%]\n= 1 failed in 1.0s =");
  EXPECT_EQ(
      Imported(FileTexts{log, XmlSuite(XmlCase("x"), "2026-02-01T05:00:00")}).ledger.runs().size(),
      2);
}

TEST(ImportedJUnit, OnlyALastCaseWithoutANameMeansAnInterruption) {
  const std::string nameless = R"(<testcase time="0.000"/>)";
  EXPECT_EQ(Imported(XmlSuite(nameless + XmlCase("x"))).Status(), 0);
  EXPECT_EQ(Imported(XmlSuite(XmlCase("x") + nameless)).Status(), 3);
}

TEST(ImportedJUnit, NoCutMakesAFailureAPassOrTheRunGreen) {
  const std::string xml =
      XmlSuite(XmlCase("x") + XmlCase("y", kXmlRerun) + XmlCase("y", kXmlFailure));
  const std::size_t first_whole = xml.find("</testcase>") + std::string("</testcase>").size();
  EXPECT_THROW(ReadJUnit(xml.substr(0, first_whole - 3), "a.xml"), UsageError);
  for (std::size_t size = first_whole; size < xml.size(); ++size) {
    const Imported run(xml.substr(0, size));
    EXPECT_THAT(run.Outcomes(), testing::AnyOf("test_a.py::T::x passed",
                                               "test_a.py::T::x passed, test_a.py::T::y failed"))
        << size;
    EXPECT_THAT(Judge(run.ledger).reason, testing::HasSubstr("truncated")) << size;
  }
}

TEST(ImportedJUnit, RetriesInOtherFilesGoByTime) {
  const auto outcomes = [](const std::string& failed_at, const std::string& passed_at) {
    return Imported(FileTexts{XmlSuite(XmlCase("x"), passed_at),
                              XmlSuite(XmlCase("x", kXmlFailure), failed_at)})
        .Outcomes();
  };
  EXPECT_EQ(outcomes("2026-03-04T05:00:00", "2026-03-04T05:01:00"), "test_a.py::T::x flaky");
  EXPECT_EQ(outcomes("2026-03-04T05:01:00", "2026-03-04T05:00:00"), "test_a.py::T::x failed");
  EXPECT_EQ(outcomes("", ""), "test_a.py::T::x flaky");
  // The next night's pass is no retry.
  EXPECT_EQ(outcomes("2026-03-04T05:00:00", "2026-03-05T05:00:00"), "test_a.py::T::x failed");
}

TEST(MergeJobs, ALogAndItsXmlTellOfTheSameTries) {
  FileTexts files = {"sub/test_a.py::T::x FAILED [ 50%]\nsub/test_a.py::T::y PASSED [100%]",
                     XmlSuite(XmlCase("x", kXmlFailure) + XmlCase("y")), "PyTorch version: 2.9.0"};
  const Imported run(files);
  EXPECT_EQ(run.Outcomes(), "test_a.py::T::x failed, test_a.py::T::y passed");
  ASSERT_EQ(run.Attempts("test_a.py::T::x").size(), 1);
  EXPECT_EQ(run.Attempts("test_a.py::T::x")[0].message(), "E: whole message");
  EXPECT_EQ(FormatLabels(run.ledger.Labels()), "torch=2.9.0");

  std::ranges::reverse(files);
  files.push_back(files[1]);
  EXPECT_EQ(Imported(files).started().id(), run.started().id());
}

TEST(MergeJobs, APassInAnotherJobIsNoRetry) {
  const Imported run(FileTexts{Stamped("05:00:00", "a.py::x FAILED [100%]"),
                               Stamped("06:00:00", "a.py::x PASSED [100%]")});
  EXPECT_EQ(run.ledger.runs().size(), 2);
  EXPECT_EQ(run.Outcomes(), "a.py::x failed");
}

TEST(MergeJobs, OverlappingPartsOfALogAreOneJob) {
  const std::string shared = Stamped("05:00:01", "a.py::y PASSED [0.5s] [ 2%]");
  const std::string end = Stamped("09:00:00", "Error: The operation was canceled.");
  const std::string start = Stamped("05:00:00", "a.py::x PASSED [0.5s] [ 1%]") + shared;
  for (const std::string& first : {start, start + end}) {
    const Imported run(FileTexts{first, shared + end});
    EXPECT_EQ(run.Incidents(), "hang call after a.py::y");
    EXPECT_EQ(run.Attempts("a.py::y").size(), 1);
  }
}

TEST(MergeJobs, OtherVersionsAreOtherJobs) {
  const auto runs = [](const std::string& version) {
    return Imported(FileTexts{"PyTorch version: 2.9.0\na.py::x PASSED [100%]",
                              "PyTorch version: " + version + "\nb.py::x PASSED [100%]"})
        .ledger.runs()
        .size();
  };
  EXPECT_EQ(runs("2.9.0+cpu"), 1);
  EXPECT_EQ(runs("2.10.0"), 2);
}

TEST(MergeJobs, AnotherJobShowsWhatCameNext) {
  const Imported run(FileTexts{Stamped("05:00:00", "test_a.py::T::x PASSED [ 1%]") +
                                   Stamped("09:00:00", "Error: The operation was canceled."),
                               XmlSuite(XmlCase("x") + XmlCase("y"))});
  EXPECT_EQ(run.ledger.runs().size(), 2);
  EXPECT_EQ(run.Incidents(), "hang call after test_a.py::T::x");
  EXPECT_EQ(run.incident().likely_test(), "test_a.py::T::y");
}

TEST(MergeJobs, UnittestsMainIsTheFileThatHasTheTest) {
  const Imported run(FileTexts{"test_x (__main__.T.test_x) ... ok\nRan 1 test in 0.1s",
                               XmlSuite(XmlCase("test_x"))});
  EXPECT_EQ(run.Outcomes(), "test_a.py::T::test_x passed");
}

}  // namespace
}  // namespace torchdog::importer
