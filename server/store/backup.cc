#include "server/store/backup.h"

#include "server/store/database.h"

namespace torchdog {

void CopyStore(const std::filesystem::path& database, const std::string& copy) {
  // SQLite's backup interface would also copy the pages that retention has freed.
  Database(database, Database::Mode::kRead).Run("VACUUM INTO ?", copy);
}

}  // namespace torchdog
