#include "server/store/backup.h"

#include "server/store/database.h"

namespace torchdog {

void CopyStore(const std::filesystem::path& database, const std::string& copy,
               std::function<bool()> gives_up) {
  Database db(database, Database::Mode::kRead);
  db.WatchWith(gives_up);
  // SQLite's backup interface would also copy the pages that retention has freed.
  db.Run("VACUUM INTO ?", copy);
}

}  // namespace torchdog
