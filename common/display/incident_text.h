// Incidents and failures as text, with what a person needs first.
#pragma once

#include <string>
#include <string_view>

#include "common/display/style.h"
#include "proto/journal.pb.h"

namespace torchdog {

// "HANG in test_a.py::test_x (call): GPU wait"
std::string Headline(const pb::Incident& incident, const Style& style);

std::string FormatIncident(const pb::Incident& incident, const Style& style);

// The traceback and the output of an attempt that did not pass.
std::string FormatFailure(const pb::Attempt& attempt, const Style& style);

// "Hangs on RDNA3 (muted by entry conv-hang, https://example.com/12)"
std::string DescribeCover(const pb::Cover& cover);

}  // namespace torchdog
