#include "server/fleet/shared_work.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "common/text.h"

namespace torchdog {
namespace {

using NameSet = std::set<std::string, std::less<>>;

// "it has a.py, and lacks b.py and 2 more"
std::string Contrast(const NameSet& ours, const NameSet& theirs) {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view verb, const NameSet& some, const NameSet& others) {
    std::vector<std::string> only;
    std::ranges::set_difference(some, others, std::back_inserter(only));
    if (only.empty()) return;
    parts.push_back(
        fmt::format("{} {}{}", verb, Ellipsize(OneLine(only.front()), 200),
                    only.size() > 1 ? fmt::format(" and {} more", only.size() - 1) : ""));
  };
  add("has", ours, theirs);
  add("lacks", theirs, ours);
  return parts.empty() ? "" : fmt::format("it {}", fmt::join(parts, ", and "));
}

NameSet Words(const std::string& text) {
  NameSet words;
  for (const std::string_view word : Split(text, ' ')) {
    if (!word.empty()) words.insert(fmt::format("'{}'", word));
  }
  return words;
}

std::string Complaint(std::string_view what, const std::string& other,
                      const std::string& contrast) {
  if (contrast.empty()) return "";
  return fmt::format(
      "this runner collected different tests from {}, which shares the run ({}: {}). Give all of "
      "them "
      "the same checkout and arguments, or give this one another --run or --label",
      other.empty() ? "another" : other, what, contrast);
}

}  // namespace

SharedWork::SharedWork(Store& store, Roll& roll, std::string line, std::string founder,
                       pb::FilesFound plan)
    : store_(store),
      roll_(roll),
      line_(std::move(line)),
      founder_(std::move(founder)),
      plan_(std::move(plan)),
      pool_(PlanFiles()) {
  for (const auto& [file, place] : places_) {
    if (roll_[file].outcome != pb::OUTCOME_NOT_RUN) pool_.Settle({}, file, Seconds(0), Seconds(0));
  }
}

std::vector<FilePlan> SharedWork::PlanFiles() {
  std::vector<FilePlan> files;
  for (int place = 0; place < plan_.files_size(); ++place) {
    const EntryId file = roll_.Find(StableHash(plan_.files(place))).value();
    if (!places_.try_emplace(file, place).second) continue;
    const auto total = store_.db.Value<double>(
        "SELECT total_s FROM histories WHERE line = ? AND file = ?", line_, roll_[file].name);
    files.push_back(
        {.id = file,
         .estimate = total ? Seconds(*total) : Seed(place),
         .bytes = place < plan_.sharing().bytes_size() ? plan_.sharing().bytes(place) : 0});
  }
  return files;
}

std::optional<Seconds> SharedWork::Seed(int place) const {
  const auto& seeds = plan_.sharing().estimates_s();
  return place < seeds.size() && seeds[place] >= 0 ? std::optional(Seconds(seeds[place]))
                                                   : std::nullopt;
}

std::string SharedWork::Differences(const pb::FilesFound& found) const {
  const std::string files = Contrast({found.files().begin(), found.files().end()},
                                     {plan_.files().begin(), plan_.files().end()});
  if (!files.empty()) return Complaint("of the files", founder_, files);
  return Complaint(
      "in -k, -m and the test ids", founder_,
      Contrast(Words(found.sharing().selection()), Words(plan_.sharing().selection())));
}

std::string SharedWork::Differences(EntryId file, const Texts& tests,
                                    const std::string& lister) const {
  // Nearly always they are the same, which can be told without the names.
  std::uint64_t difference = 0;
  for (const std::string& test : tests) difference += StableHash(test);
  for (const EntryId test : listings_.at(file).tests) difference -= roll_[test].hash;
  if (difference == 0) return "";
  NameSet theirs;
  for (const EntryId test : listings_.at(file).tests) theirs.insert(roll_.NameOf(test));
  return Complaint("in " + NameOfFile(file), lister,
                   Contrast({tests.begin(), tests.end()}, theirs));
}

std::optional<Seat> SharedWork::ListerOf(EntryId file) const {
  const auto found = listings_.find(file);
  return found == listings_.end() ? std::nullopt : std::optional(found->second.lister);
}

void SharedWork::List(Roll::Listing listing, const Texts& names, Seconds now) {
  const auto history = HistoryOf(store_.db, line_, roll_[listing.file].name);
  const Durations durations(history.value_or(pb::FileHistory()), Today());
  std::optional<Seconds> share = history ? std::nullopt : Seed(places_.at(listing.file));
  if (share) *share /= std::max(1, names.size());

  std::vector<TestPlan> plans;
  std::string_view previous_class;
  for (int i = 0; const EntryId test : listing.tests) {
    const std::string_view test_class = ClassOfTest(names[i++]);
    plans.push_back({test, history ? durations.Latest(roll_[test].hash) : share,
                     !test_class.empty() && test_class == previous_class});
    previous_class = test_class;
  }
  pool_.List(listing.file, plans, listing.took);
  for (const EntryId test : listing.tests) {
    if (roll_[test].outcome != pb::OUTCOME_NOT_RUN) pool_.Settle({}, test, Seconds(0), now);
  }
  listings_[listing.file] = std::move(listing);
}

std::vector<Parcel> SharedWork::ToParcels(
    const google::protobuf::RepeatedPtrField<pb::Batch>& batches) const {
  std::vector<Parcel> parcels;
  for (const pb::Batch& batch : batches) {
    const std::optional<EntryId> file = roll_.Find(StableHash(batch.file()));
    if (!file) continue;
    Parcel& parcel = parcels.emplace_back(*file, batch.whole());
    for (const std::uint64_t hash : batch.tests()) {
      if (const std::optional<EntryId> test = roll_.Find(hash)) parcel.tests.push_back(*test);
    }
  }
  return parcels;
}

pb::PoolReply::Instruction SharedWork::ToMessage(const Instruction& instruction) const {
  const Parcel& parcel = instruction.parcel;
  pb::PoolReply::Instruction message;
  message.set_recall(instruction.recall);
  message.mutable_batch()->set_file(NameOfFile(parcel.file));
  message.mutable_batch()->set_whole(parcel.whole);
  for (const EntryId test : parcel.tests) message.mutable_batch()->add_tests(roll_[test].hash);
  if (instruction.recall) return message;
  if (auto history = HistoryOf(store_.db, line_, roll_[parcel.file].name)) {
    *message.mutable_history() = std::move(*history);
  }
  return message;
}

}  // namespace torchdog
