#include "agent/accuracy/model_file.h"

#include <gmock/gmock.h>

#include "tests/support/errors.h"

namespace torchdog::accuracy {
namespace {

using testing::HasSubstr;

constexpr std::string_view kTwoModels =
    "name,accuracy,graph_breaks\n\n\n\nlab/owl-1.5,pass,3\n\n\n\nwren,eager_1st_run_OOM,0\n";

std::string Rewritten(std::string_view text) {
  return FormatExpected(ParseResults(text, "a.csv").rows);
}

std::string Complaint(const std::string& text) {
  return ErrorOf([&] { ParseResults(text, "a.csv"); });
}

TEST(ModelFile, KeepsTheBytesOfPyTorchsLayout) { EXPECT_EQ(Rewritten(kTwoModels), kTwoModels); }

TEST(ModelFile, ReadsFilesAsPeopleSaveThem) {
  for (const char* text : {
           "dev,name,batch_size,accuracy,unique_graph_breaks,graph_breaks\n"
           "cuda,lab/owl-1.5,4,pass,1,3\ncuda,wren,0,eager_1st_run_OOM,0,0\n",
           "sep=;\r\nName;Accuracy;Graph Breaks\r\n;;\r\nlab/owl-1.5;PASS;3,0\r\n"
           "wren;eager_1st_run_oom;0;;",
           "Last night, all models\rname\taccuracy\tgraph_breaks\rlab/owl-1.5\tpass\t3.0E+00\r"
           "# a remark\rwren\teager_1st_run_OOM\t0\r",
           "\"name\", \"accuracy\", \"graph_breaks\"\n\"lab/owl-1.5\", pass\u00a0, \"3.0\"\n"
           "\ufeff\"graph_breaks\",accuracy,name\n0,eager_1st_run_OOM,wren\n",
       }) {
    EXPECT_EQ(Rewritten(text), kTwoModels) << text;
  }
}

TEST(ModelFile, QuotesWhatNeedsIt) {
  const std::string text = "name,accuracy,graph_breaks\n\n\n\n\"a, \"\"b\"\"\",Odd_Status,\n";
  EXPECT_EQ(ParseResults(text, "").rows.at(0).name, "a, \"b\"");
  EXPECT_EQ(Rewritten(text), text);
}

TEST(ModelFile, CountsLinesThroughBlanksAndQuotes) {
  const ModelFile file =
      ParseResults("name,accuracy,note\r\n\r\nowl,pass,\"a\r\nb\"\r\nwren,,\r\n", "a.csv");
  EXPECT_EQ(file.rows.at(0).where, "a.csv:3");
  EXPECT_EQ(file.rows.at(1).where, "a.csv:5");
  EXPECT_EQ(file.rows.at(1).score, Score());
  EXPECT_EQ(file.other_columns, std::vector<std::string>{"note"});
}

TEST(ModelFile, LeavesOutARowThatIsCutShort) {
  for (const std::string end : {"wr", "wren,pass", "wren,pass,\"1"}) {
    const std::string text = "name,accuracy,graph_breaks\nowl,pass,0\n" + end;
    EXPECT_EQ(ParseResults(text, "").rows.size(), 1) << end;
    EXPECT_EQ(ParseResults(text, "").cut_at, 3) << end;
    EXPECT_EQ(ErrorOf([&] { ParseExpected(text, ""); }), "it breaks off in line 3");
  }
}

TEST(ModelFile, NamesWhatIsWrong) {
  const std::string header = "name,accuracy,graph_breaks\n";
  EXPECT_EQ(Complaint(" \n"), "it is empty");
  EXPECT_THAT(Complaint("PK\3\4"), HasSubstr("workbook"));
  EXPECT_THAT(Complaint("dev,name,speedup\n"), HasSubstr("--accuracy"));
  EXPECT_THAT(Complaint("owl,pass,0\n"), HasSubstr("It begins 'owl,pass,0'"));
  EXPECT_EQ(Complaint("name,accuracy,Accuracy\n"), "line 1: two columns are called accuracy");
  EXPECT_EQ(Complaint(header + ",pass,0\n"), "line 2: the model's name is empty");
  EXPECT_EQ(Complaint("accuracy,name\npass,#owl\n"), "line 2: a model's name may not begin with #");
  EXPECT_EQ(Complaint(header + "owl,pass,3,5\n"), "line 2: it has 4 cells, but the header has 3");
  EXPECT_EQ(Complaint(header + "\"owl,pass,0\nwren,pass,0\n"), "line 2: a quote is never closed");
  EXPECT_THAT(Complaint(header + "owl,pass,1.000\n"), HasSubstr("thousands"));
  for (const char* count : {"2.5", "-1", "many", "99999999999999999999"}) {
    EXPECT_THAT(Complaint(header + "owl,pass," + count), HasSubstr("expected a whole number"));
  }
  EXPECT_EQ(ErrorOf([&] { ParseExpected(header + "<<<<<<< HEAD\n", ""); }),
            "line 2: '<<<<<<< HEAD' has no accuracy");
}

}  // namespace
}  // namespace torchdog::accuracy
