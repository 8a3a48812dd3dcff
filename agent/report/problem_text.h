// What a server says of its problems, as text.
#pragma once

#include <string>

#include "common/display/style.h"
#include "proto/triage_api.pb.h"

namespace torchdog {

std::string FormatProblems(const pb::ProblemList& list, const Style& style);
std::string FormatProblem(const pb::ProblemDetail& detail, const Style& style);
std::string FormatMarks(const pb::Marks& marks);

}  // namespace torchdog
