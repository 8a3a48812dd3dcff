#include "agent/import/job_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "agent/import/test_names.h"
#include "common/ledger.h"
#include "common/text.h"
#include "common/version.h"

namespace torchdog::importer {
namespace {

// An event must fit in one call to a server.
constexpr int kMostNamesInEvent = 2000;
constexpr std::size_t kMostFilesNamed = 1000;

Labels LabelsOf(const Account& job, const Labels& given) {
  Labels labels = job.facts.labels();
  const std::string rocm = given.contains("torch") ? RocmOfTorch(given.at("torch")) : "";
  if (!rocm.empty()) labels["rocm"] = rocm;
  for (const auto& [key, value] : given) labels[key] = value;
  return labels;
}

pb::RunStarted StartOf(const Account& job, const Settings& settings, std::string_view salt,
                       UnixTime now) {
  const Labels labels = LabelsOf(job, settings.labels);
  CheckLabels(labels);
  pb::RunStarted started;
  std::uint64_t hash = StableHash(FormatLabels(labels), StableHash(salt));
  std::set<std::string> names;
  for (const auto& [text_hash, name] : job.files) {
    hash = CombineHash(hash, text_hash);
    if (names.size() < kMostFilesNamed) names.insert(name);
  }
  started.set_format(kJournalFormat);
  started.set_id(fmt::format("{:016x}", hash));
  started.set_unix_time_s(static_cast<std::int64_t>(job.began != 0 ? job.began : now));
  started.mutable_labels()->insert(labels.begin(), labels.end());
  started.set_allow_flaky_incidents(settings.allow_flaky_incidents);
  *started.mutable_environment() = job.facts.environment();
  started.set_run_key(settings.run);
  started.set_job_url(settings.job_url.empty() ? job.facts.job_url() : settings.job_url);
  started.mutable_imported_from()->Add(names.begin(), names.end());
  return started;
}

pb::RunFinished FinishOf(const Account& job, bool has_entries) {
  const bool explained =
      !job.findings.empty() || std::ranges::any_of(job.tests(), [](const Test& test) {
        return !test.tries.empty() && IsFailure(test.tries.back().outcome);
      });
  std::string reason = job.incomplete;
  if (reason.empty() && !explained) reason = job.failed_step;
  if (reason.empty() && !explained && !has_entries) reason = "the files name no tests";
  pb::RunFinished finished;
  finished.set_ending(reason.empty() ? pb::RunFinished::ENDING_COMPLETE
                                     : pb::RunFinished::ENDING_CUT_OFF);
  finished.set_reason(reason);
  return finished;
}

class JobWriter {
 public:
  JobWriter(const Account& job, const ErrorFamilies& errors,
            const std::function<void(pb::Event, Seconds)>& write)
      : job_(job), errors_(errors), write_(write), written_(job.findings.size()) {}

  void Write(pb::RunStarted started) {
    pb::Event event;
    *event.mutable_run_started() = std::move(started);
    Emit(std::move(event), 0);
    WriteEntries();
    for (const Step& step : Steps()) WriteStep(step);
    for (std::size_t i = 0; i < written_.size(); ++i) WriteFinding(i);
    // With no times, the tests' own durations are the best measure of the job.
    if (job_.began == 0) elapsed_s_ = total_s_;
    pb::Event last;
    *last.mutable_run_finished() = FinishOf(job_, !numbered_.empty());
    Emit(std::move(last), job_.ended);
  }

 private:
  struct Step {
    UnixTime time;
    EntryId entry;
    const Try* attempt;
  };

  void Emit(pb::Event event, UnixTime time) {
    if (time != 0) elapsed_s_ = std::max(elapsed_s_, std::min(time, job_.ended) - job_.began);
    write_(std::move(event), Seconds(elapsed_s_));
  }

  // Files are numbered first, and then each file's tests.
  void WriteEntries() {
    std::vector<std::string_view> files;
    std::unordered_map<std::string_view, std::vector<const Test*>> tests_of;
    for (const Test& test : job_.tests()) {
      if (test.tries.empty() && !test.expected) continue;
      const auto [tests, is_new] = tests_of.try_emplace(FileOfTest(test.id));
      if (is_new) files.push_back(tests->first);
      if (!IsFileId(test.id)) tests->second.push_back(&test);
    }
    pb::Event found;
    for (const std::string_view file : files) {
      found.mutable_files_found()->add_files(std::string(file));
      // That a file passed says nothing more, once its tests are known.
      const Test* whole = job_.Find(file);
      const bool says_more = whole != nullptr && (whole->HasFailed() || tests_of[file].empty());
      numbered_.push_back(says_more ? whole : nullptr);
    }
    if (!files.empty()) Emit(std::move(found), 0);
    for (EntryId number = 0; number < files.size(); ++number) {
      pb::Event event;
      for (const Test* test : tests_of[files[number]]) {
        event.mutable_file_collected()->set_file(number);
        event.mutable_file_collected()->add_tests(test->id);
        numbered_.push_back(test);
        if (event.file_collected().tests_size() == kMostNamesInEvent)
          Emit(std::exchange(event, {}), 0);
      }
      if (event.has_file_collected()) Emit(std::move(event), 0);
    }
  }

  // In the order of time, and where that is unknown, of the account.
  std::vector<Step> Steps() const {
    std::unordered_map<const Test*, EntryId> numbers;
    for (EntryId entry = 0; entry < numbered_.size(); ++entry) numbers[numbered_[entry]] = entry;
    std::vector<Step> steps;
    for (const Test& test : job_.tests()) {
      const auto number = numbers.find(&test);
      if (number == numbers.end()) continue;
      UnixTime time = 0;
      for (const Try& attempt : test.tries) {
        time = std::max(time, attempt.time);
        steps.push_back({time, number->second, &attempt});
      }
    }
    std::ranges::stable_sort(steps, {}, &Step::time);
    return steps;
  }

  void WriteStep(const Step& step) {
    // An incident comes just before the attempt that it ended.
    for (std::size_t i = 0; step.attempt->has_incident && i < written_.size(); ++i) {
      if (written_[i] || job_.findings[i].incident.test() != numbered_[step.entry]->id) continue;
      for (std::size_t earlier = 0; earlier < i; ++earlier) {
        if (job_.findings[earlier].incident.test().empty() &&
            job_.findings[earlier].time <= step.time)
          WriteFinding(earlier);
      }
      WriteFinding(i);
      break;
    }
    const Words& words = step.attempt->words();
    pb::Event event;
    pb::Attempt& attempt = *event.mutable_attempt();
    attempt.set_entry(step.entry);
    attempt.set_outcome(step.attempt->outcome);
    attempt.set_duration_s(step.attempt->duration_s);
    attempt.set_message(words.message);
    attempt.set_details(words.details);
    attempt.set_output(words.output);
    if (IsFailure(attempt.outcome())) {
      attempt.set_family(errors_.OfFailure(words.message, words.details, words.output));
      if (words.message.empty()) attempt.set_message("The log does not say why it failed.");
    }
    total_s_ += attempt.duration_s();
    Emit(std::move(event), step.time);
  }

  void WriteFinding(std::size_t index) {
    if (written_[index]) return;
    written_[index] = true;
    pb::Event event;
    *event.mutable_incident() = job_.findings[index].incident;
    Emit(std::move(event), job_.findings[index].time);
  }

  const Account& job_;
  const ErrorFamilies& errors_;
  const std::function<void(pb::Event, Seconds)>& write_;
  std::vector<const Test*> numbered_;  // By entry. Null for a file with no outcome of its own.
  std::vector<bool> written_;          // In step with the findings.
  double elapsed_s_ = 0;
  double total_s_ = 0;
};

}  // namespace

void WriteJob(const Account& job, const Settings& settings, std::string_view salt, UnixTime now,
              const std::function<void(pb::Event, Seconds)>& write) {
  JobWriter(job, settings.errors, write).Write(StartOf(job, settings, salt, now));
}

}  // namespace torchdog::importer
