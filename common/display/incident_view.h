// An incident as the dashboard and report.html show it.
#pragma once

#include "common/frame_rules.h"
#include "proto/view_api.pb.h"

namespace torchdog {

// The summary and the environment are left for the caller.
pb::IncidentView ViewOf(pb::Incident incident, const FrameRules& rules);

}  // namespace torchdog
