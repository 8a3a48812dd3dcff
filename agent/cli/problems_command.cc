#include <fmt/core.h>

#include "agent/cli/paging.h"
#include "agent/report/problem_text.h"
#include "common/error.h"
#include "common/text.h"

namespace torchdog {
namespace {

std::int64_t ProblemNamed(const Arguments& arguments) {
  return static_cast<std::int64_t>(ReadNumber(arguments.operands[0], "the problem's id"));
}

int ShowProblems(const Arguments& arguments) {
  const bool as_issue = arguments.flags.contains("--markdown");
  ExpectOperands(arguments, as_issue ? 1 : 0, 1,
                 as_issue ? "problems ID --markdown" : "problems [ID]");
  Remote remote(arguments);
  if (arguments.operands.empty()) {
    pb::ListProblemsRequest request;
    request.set_open(arguments.flags.contains("--open"));
    request.set_search(ValidUtf8(arguments.Last("--search")));
    const auto list = FetchPages<pb::ProblemList>(remote, "ListProblems", request, arguments, 50,
                                                  &pb::ProblemList::mutable_problems);
    remote.Show(list, FormatProblems(list, remote.style()));
  } else if (as_issue) {
    pb::IssueRequest request;
    request.set_id(ProblemNamed(arguments));
    const auto issue = remote.client().Call<pb::Issue>("GetIssue", request);
    remote.Show(issue, Printable(fmt::format("{}\n\n{}", issue.title(), issue.body())));
  } else {
    pb::ProblemRequest request;
    request.set_id(ProblemNamed(arguments));
    const auto detail = FetchPages<pb::ProblemDetail>(remote, "GetProblem", request, arguments, 50,
                                                      &pb::ProblemDetail::mutable_cases);
    remote.Show(detail, FormatProblem(detail, remote.style()));
  }
  return kExitGreen;
}

int MarkProblem(const Arguments& arguments) {
  ExpectOperands(arguments, 1, 1, "mark ID");
  const auto has = [&](const char* flag) { return arguments.flags.contains(flag); };
  const bool resolves = has("--resolve") || has("--fixed-in");
  if (resolves && has("--reopen"))
    throw UsageError("a problem cannot be both resolved and reopened");
  if (!resolves && !has("--reopen") && !has("--issue") && !has("--note")) {
    throw UsageError("say what to mark: --issue, --note, --resolve or --reopen");
  }
  pb::MarkRequest request;
  request.set_id(ProblemNamed(arguments));
  if (has("--issue")) request.set_issue(ValidUtf8(arguments.Last("--issue")));
  request.set_note(ValidUtf8(arguments.Last("--note")));
  if (resolves || has("--reopen")) request.set_resolved(resolves);
  request.set_fixed_in(ValidUtf8(arguments.Last("--fixed-in")));
  Remote remote(arguments);
  const auto marks = remote.client().Call<pb::Marks>("MarkProblem", request);
  remote.Show(marks, fmt::format("Problem {} is marked.\n{}", request.id(), FormatMarks(marks)));
  return kExitGreen;
}

}  // namespace

Command ProblemsCommand() {
  return {
      .name = "problems",
      .operands = "[ID]",
      .summary = "List a server's problems, or show since when and where one occurs",
      .examples = R"(  torchdog problems --server ci.example.com:7878 --open
  torchdog problems 812
  torchdog problems 812 --markdown)",
      .statuses = kRemoteStatuses,
      .flags = RemoteFlags({{"--open", "", "Leave out those that are fixed or resolved"},
                            {"--search", "TEXT", "List those with this in a test or signature"},
                            {"--markdown", "", "Print an issue to paste: its title, then its body"},
                            {"--limit", "N", "Show N problems or cases (default: 50; 0: all)"}}),
      .run = ShowProblems};
}

Command MarkCommand() {
  return {.name = "mark",
          .operands = "ID",
          .summary = "Link a problem to an issue, add a note to it, or resolve it",
          .examples = R"(  torchdog mark 812 --issue https://github.com/ROCm/TheRock/issues/5565
  torchdog mark 812 --fixed-in 7.14.0a20260612 --note 'The driver has a trap handler now')",
          .statuses = kRemoteStatuses,
          .flags = RemoteFlags({{"--issue", "URL", "Link it to this issue, or with '' to none"},
                                {"--note", "TEXT", "Add a note"},
                                {"--resolve", "", "Resolve it. If it returns, it is a regression"},
                                {"--fixed-in", "ROCM", "Resolve it, from this ROCm version on"},
                                {"--reopen", "", "Take back resolving it"}}),
          .run = MarkProblem};
}

}  // namespace torchdog
