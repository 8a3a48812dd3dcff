#include "agent/accuracy/run.h"

#include <fmt/core.h>

#include "agent/accuracy/report.h"
#include "agent/journal/recorder.h"
#include "common/text.h"

namespace torchdog::accuracy {
namespace {

pb::Event StartOf(const Check& check) {
  pb::Event event;
  pb::RunStarted& started = *event.mutable_run_started();
  started.set_format(kJournalFormat);
  started.set_id(check.Id());
  started.set_unix_time_s(check.unix_time_s);
  started.mutable_labels()->insert(check.labels.begin(), check.labels.end());
  started.set_shard(1);
  started.set_shard_count(1);
  started.set_run_key(check.key);
  started.set_job_url(check.job_url);
  started.mutable_imported_from()->Add(check.paths.begin(), check.paths.end());
  return event;
}

pb::Event AttemptOf(const Model& model, EntryId entry, bool strict) {
  pb::Event event;
  pb::Attempt& attempt = *event.mutable_attempt();
  attempt.set_entry(entry);
  attempt.set_outcome(OutcomeOf(model, strict));
  attempt.set_message(MessageOf(model));
  attempt.set_details(NoteOf(model));
  return event;
}

pb::Event EndOf(const Check& check) {
  pb::Event event;
  pb::RunFinished& finished = *event.mutable_run_finished();
  finished.set_ending(check.cut_short.empty() ? pb::RunFinished::ENDING_COMPLETE
                                              : pb::RunFinished::ENDING_CUT_OFF);
  finished.set_reason(check.cut_short);
  return event;
}

}  // namespace

std::string Check::Id() const {
  std::uint64_t hash = CombineHash(strict ? 1 : 0, cut_short.empty() ? 0 : 1);
  const auto add = [&](std::string_view text) { hash = CombineHash(hash, StableHash(text)); };
  add(key);
  add(FormatLabels(labels));
  for (const Model& model : models) {
    add(TestOf(model));
    add(Lines(MessageOf(model)).front());
  }
  return fmt::format("{:016x}", hash);
}

void WriteJournal(const Check& check, const RunFolder& folder) {
  Recorder recorder(folder.Journal(), [] { return Seconds(0); });
  recorder.Record(StartOf(check));

  pb::Event found;
  found.mutable_files_found()->add_files(check.File());
  recorder.Record(std::move(found));
  pb::Event collected;
  pb::FileCollected& tests = *collected.mutable_file_collected();
  for (const Model& model : check.models) tests.add_tests(check.TestOf(model));
  recorder.Record(std::move(collected));

  EntryId entry = 0;  // The file's.
  for (const Model& model : check.models) recorder.Record(AttemptOf(model, ++entry, check.strict));
  recorder.Record(EndOf(check));
  recorder.Flush();
}

}  // namespace torchdog::accuracy
