#include "common/display/incident_view.h"
#include "server/query/queries.h"
#include "server/views/views.h"

namespace torchdog {

pb::IncidentView GetIncidentView(Database& db, const pb::IncidentRequest& request) {
  static const FrameRules kRules = FrameRules::BuiltIn();
  pb::IncidentDetail detail = GetIncident(db, request);
  pb::IncidentView view = ViewOf(std::move(*detail.mutable_incident()), kRules);
  *view.mutable_summary() = detail.summary();

  pb::SessionRequest session;
  session.set_id(detail.summary().session());
  *view.mutable_environment() = GetSession(db, session).environment();
  return view;
}

}  // namespace torchdog
