// The calls of proto/triage_api.proto. They throw UsageError or Refusal.
#pragma once

#include "proto/triage_api.pb.h"
#include "server/store/database.h"

namespace torchdog {

pb::ProblemList ListProblems(Database& db, const pb::ListProblemsRequest& request);
pb::ProblemDetail GetProblem(Database& db, const pb::ProblemRequest& request);
pb::Issue GetIssue(Database& db, const pb::IssueRequest& request);
pb::FindingList ListVerdicts(Database& db, const pb::VerdictsRequest& request);
pb::Comparison CompareRuns(Database& db, const pb::CompareRequest& request);
pb::UnstableList ListUnstable(Database& db, const pb::PageRequest& request);

// These two write.
pb::Marks MarkProblem(Database& db, const pb::MarkRequest& request);
pb::UnstableList MarkUnstable(Database& db, const pb::UnstableRequest& request);

}  // namespace torchdog
