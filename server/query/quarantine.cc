#include "server/query/quarantine.h"

#include <fmt/core.h>

#include <set>

#include "common/quarantine/evidence.h"
#include "common/quarantine/exchange.h"
#include "common/quarantine/scope.h"
#include "common/text.h"
#include "server/store/codec.h"
#include "server/store/names.h"
#include "server/store/refusal.h"

namespace torchdog {
namespace {

// Every run fetches them all.
constexpr std::size_t kMostQuarantined = 10'000;
// A new entry is tried on the latest cells of its scope, while other writes wait.
constexpr std::size_t kCellsForNewEntry = 3;
constexpr std::size_t kMostCellsLookedBack = 12;

using Entries = std::vector<quarantine::Entry>;

Entries StoredEntries(Database& db) {
  Entries entries;
  for (const auto& [entry] : db.Rows<Blob>("SELECT entry FROM quarantine ORDER BY id")) {
    entries.push_back(Unpacked<quarantine::Entry>(entry));
  }
  return entries;
}

// An entry that has come to cover something else starts afresh.
std::optional<quarantine::Evidence> StoredEvidence(Database& db, const quarantine::Entry& entry) {
  const auto blob =
      db.Value<Blob>("SELECT evidence FROM quarantine WHERE name = ? AND fingerprint = ?",
                     entry.id(), quarantine::Fingerprint(entry));
  return blob ? std::optional(Unpacked<quarantine::Evidence>(*blob)) : std::nullopt;
}

void StoreEntry(Database& db, const quarantine::Entry& entry,
                const quarantine::Evidence& evidence) {
  db.Run(R"(INSERT INTO quarantine (name, fingerprint, entry, status, evidence)
            VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (name)
            DO UPDATE SET fingerprint = ?2, entry = ?3, status = ?4, evidence = ?5)",
         entry.id(), quarantine::Fingerprint(entry), Pack(entry),
         Pack(quarantine::Summarize(entry, evidence)), Pack(evidence));
}

std::optional<quarantine::Gatherer::Run> RunOfCell(Database& db, RowId cell) {
  const auto row = db.Row<std::string, std::int64_t>(
      R"(SELECT labels, (SELECT max(started_at) FROM sessions WHERE cell = cells.id)
         FROM cells JOIN variants ON variants.id = variant WHERE cells.id = ?)",
      cell);
  if (!row) return std::nullopt;
  // A runner whose clock is far ahead would make all that is known look old.
  return {{static_cast<std::uint64_t>(cell), ReadLabels(std::get<0>(*row)),
           std::min(std::get<1>(*row), UnixTime())}};
}

std::vector<std::string> SignaturesInCell(Database& db, RowId cell, std::optional<NameId> test) {
  std::vector<std::string> signatures;
  for (auto& [signature] : db.Rows<std::string>(
           R"(SELECT text FROM names WHERE id IN (
                SELECT signature FROM attempts WHERE cell = ?1 AND test = ?2 UNION
                SELECT signature FROM incidents WHERE cell = ?1 AND test IS ?2 AND kind != ?3))",
           cell, test, pb::Incident::KIND_INFRA)) {
    signatures.push_back(std::move(signature));
  }
  return signatures;
}

void GatherCell(Database& db, const quarantine::Gatherer::Run& run, const Quarantine& list,
                std::span<quarantine::Evidence> evidence) {
  const auto cell = static_cast<RowId>(run.id);
  quarantine::Gatherer gatherer(list, evidence, run);
  for (const auto& [test, name, outcome, held] : db.Rows<std::string, NameId, pb::Outcome, bool>(
           R"(SELECT tests.text, test, outcome, outcome = ?2 AND instr(notes.text, ?3) = 1
              FROM results JOIN names AS tests ON tests.id = test
              LEFT JOIN names AS notes ON notes.id = note WHERE cell = ?1)",
           cell, pb::OUTCOME_SKIPPED, quarantine::kSkipPrefix)) {
    gatherer.Add(test, held ? pb::OUTCOME_NOT_RUN : outcome,
                 [&db, cell, id = name] { return SignaturesInCell(db, cell, id); });
  }
  gatherer.Finish(SignaturesInCell(db, cell, std::nullopt));
}

// So that a mistyped name shows at once, and not after the next night's run.
void LookBack(Database& db, const Quarantine& list, std::span<quarantine::Evidence> evidence) {
  std::size_t cells = 0;
  for (const auto& [cell] : db.Rows<RowId>(
           R"(SELECT id FROM cells WHERE thinned = 0 AND finished_at IS NOT NULL
              ORDER BY finished_at DESC, id DESC LIMIT 200)")) {
    std::optional<quarantine::Gatherer::Run> run = RunOfCell(db, cell);
    bool wanted = false;
    for (std::size_t i = 0; run && !wanted && i < evidence.size(); ++i) {
      wanted = evidence[i].runs() < kCellsForNewEntry &&
               quarantine::InScope(list.entries()[i], run->labels);
    }
    if (!wanted) continue;
    run->time = std::min(run->time, evidence.front().since() - 1);
    GatherCell(db, *run, list, evidence);
    if (++cells == kMostCellsLookedBack) return;
  }
}

void StoreEntries(Database& db, const google::protobuf::RepeatedPtrField<quarantine::Entry>& all) {
  std::size_t count = db.Value<std::size_t>("SELECT count(*) FROM quarantine").value();
  for (const quarantine::Entry& entry : all) {
    if (!db.Value<bool>("SELECT 1 FROM quarantine WHERE name = ?", entry.id())) ++count;
  }
  if (count > kMostQuarantined) {
    throw UsageError(fmt::format("a quarantine may have up to {} entries", kMostQuarantined));
  }
  Entries fresh;
  for (const quarantine::Entry& entry : all) {
    const std::optional<quarantine::Evidence> evidence = StoredEvidence(db, entry);
    evidence ? StoreEntry(db, entry, *evidence) : fresh.push_back(entry);
  }
  quarantine::Evidence blank;
  blank.set_since(UnixTime());
  std::vector evidence(fresh.size(), blank);
  LookBack(db, Quarantine(fresh), evidence);
  for (std::size_t i = 0; i < fresh.size(); ++i) StoreEntry(db, fresh[i], evidence[i]);
}

}  // namespace

Quarantine LoadQuarantine(Database& db) { return Quarantine(StoredEntries(db)); }

void GatherForQuarantine(Database& db, RowId cell) {
  Entries entries = StoredEntries(db);
  const auto run = entries.empty() ? std::nullopt : RunOfCell(db, cell);
  std::erase_if(entries,
                [&](const auto& e) { return !run || !quarantine::InScope(e, run->labels); });
  if (entries.empty()) return;
  std::vector<quarantine::Evidence> evidence;
  evidence.reserve(entries.size());
  for (const auto& entry : entries) evidence.push_back(StoredEvidence(db, entry).value());
  GatherCell(db, *run, Quarantine(entries), evidence);
  for (std::size_t i = 0; i < entries.size(); ++i) StoreEntry(db, entries[i], evidence[i]);
}

pb::QuarantineList ListQuarantine(Database& db, const pb::ListQuarantineRequest& request) {
  pb::QuarantineList list;
  for (const auto& [blob] : db.Rows<Blob>("SELECT status FROM quarantine ORDER BY id")) {
    auto status = Unpacked<pb::QuarantineStatus>(blob);
    quarantine::Advise(status, UnixTime());
    if (!request.stale() || quarantine::IsStale(status)) *list.add_entries() = std::move(status);
  }
  return list;
}

pb::QuarantineExport ExportQuarantine(Database& db, const pb::ExportQuarantineRequest& request) {
  return quarantine::Export(request, StoredEntries(db), UnixTime());
}

pb::QuarantineChange AddQuarantine(Database& db, const pb::AddQuarantineRequest& request) {
  if (request.entries().empty()) throw UsageError("there are no entries to add");
  pb::QuarantineChange change;
  std::set<std::string> ids;
  for (const quarantine::Entry& given : request.entries()) {
    quarantine::Entry& entry = *change.add_entries() = given;
    quarantine::Normalize(entry);
    if (!ids.insert(entry.id()).second) {
      throw UsageError(fmt::format("two entries have the id '{}', or cover the same", entry.id()));
    }
    for (std::string& text : quarantine::Cautions(entry, UnixTime())) {
      change.add_warnings(std::move(text));
    }
  }
  StoreEntries(db, change.entries());
  return change;
}

pb::QuarantineChange ImportQuarantine(Database& db, const pb::ImportQuarantineRequest& request) {
  pb::QuarantineChange change = quarantine::Import(request, StoredEntries(db));
  StoreEntries(db, change.entries());
  return change;
}

pb::QuarantineChange ReleaseQuarantine(Database& db, const pb::ReleaseQuarantineRequest& request) {
  const auto entry = db.Value<Blob>("SELECT entry FROM quarantine WHERE name = ?", request.id());
  if (!entry) {
    throw Refusal(Refusal::kNotFound,
                  fmt::format("there is no entry '{}'", Ellipsize(OneLine(request.id()), 80)));
  }
  db.Run("DELETE FROM quarantine WHERE name = ?", request.id());
  pb::QuarantineChange change;
  Unpack(*entry, *change.add_entries());
  return change;
}

}  // namespace torchdog
