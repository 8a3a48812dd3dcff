// The server's quarantine.
#pragma once

#include "common/quarantine/quarantine.h"
#include "server/store/database.h"

namespace torchdog {

// To ask whether a failure is covered: LoadQuarantine(db).Find(test, signature, labels, time).
Quarantine LoadQuarantine(Database& db);

// Adds a cell that has finished to what is known of the entries. It may be added again if it grows.
void GatherForQuarantine(Database& db, RowId cell);

pb::QuarantineList ListQuarantine(Database& db, const pb::ListQuarantineRequest& request);
pb::QuarantineExport ExportQuarantine(Database& db, const pb::ExportQuarantineRequest& request);

// These write.
pb::QuarantineChange AddQuarantine(Database& db, const pb::AddQuarantineRequest& request);
pb::QuarantineChange ImportQuarantine(Database& db, const pb::ImportQuarantineRequest& request);
pb::QuarantineChange ReleaseQuarantine(Database& db, const pb::ReleaseQuarantineRequest& request);

}  // namespace torchdog
