// Follows what was running as a log goes on, records each result, and decides what each ending
// means. timeline.cc has the following, and timeline_endings.cc the deciding.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "agent/import/account.h"
#include "agent/import/endings.h"
#include "agent/import/result_lines.h"
#include "agent/import/silence.h"
#include "agent/import/stack_dump.h"
#include "agent/import/traceback.h"

namespace torchdog::importer {

class Timeline {
 public:
  Timeline(Account& account, std::optional<Seconds> silence_limit)
      : account_(account), silence_(silence_limit) {}

  void Tick(UnixTime time) { silence_.Hear(time); }
  // Every line that is not part of a report on some earlier test.
  void Hear(std::string_view line);
  void SetRoot(std::string_view rootdir);
  void SetScript(std::string file) { script_ = std::move(file); }

  void StartSession();
  void Collected();
  void UseWorkers() { parallel_ = true; }
  void StartTest(const std::string& id, bool bare);
  // Returns whether it was recorded as a new try.
  bool FinishTest(const TestLine& line);
  // Without -v, pytest prints a file's name and a mark for each test.
  void Marks(const std::string& file, std::string_view marks, bool last);
  void StartReport();
  void Interrupt() { interrupted_ = true; }
  void EndSession(const Totals& totals);
  void LoseWorker(const std::string& worker);
  // Names the test that a lost worker was running. Returns whether one had been lost.
  bool NameLost(const std::string& worker, const std::string& id);
  // Records an outcome that a summary gives, unless this session has shown it already.
  void Confirm(const std::string& id, const Result& result);
  Try& Record(const std::string& id, const Result& result);
  void End(const Ending& ending);

  // These follow run_test.py, which runs files side by side and prints their logs afterwards.
  void OpenFile(const std::string& file);
  void CloseFile(const std::string& file);
  void ShowFile(const std::string& file);  // Empty when its log ends.
  void PassFile(const std::string& file);
  void FailFile(const std::string& file, const std::string& signal);
  void NameTimeout(const std::string& id);

  bool in_session() const { return stage_ == Stage::kCollecting || stage_ == Stage::kTesting; }
  bool is_testing() const { return stage_ == Stage::kTesting; }
  std::uint32_t process() const { return process_; }
  // The one test that is running, or nothing.
  std::string running() const { return running_.size() == 1 ? running_[0].id : ""; }
  // The one file that run_test.py is busy with, or nothing.
  std::string file() const;
  // The file that unittest calls __main__, or nothing.
  std::string script() const { return buffered_ ? file() : script_; }
  // A stack has a file's whole path, and ids have it from where pytest was started.
  std::string FileOfFrame(const std::string& path) const;

 private:
  enum class Stage {
    kIdle,  // No pytest has started in this step, or for this file.
    kCollecting,
    kTesting,
    kReporting,  // Its tests are over, and its process is not.
    kGone,
  };
  struct Running {
    std::string id;
    std::string after;
    UnixTime since = 0;
  };

  void OpenSession();
  void Moved();

  void Conclude(const Ending& ending);
  void RetractDeath();
  void ConcludeCut(const Ending& ending);
  void ConcludeDeath(const Ending& ending);
  void ConcludeUnannounced(const Ending& ending);
  void ConcludeLog();
  void Crash(const std::string& how, const std::string& words);
  void TimeOut(const std::string& reason);
  void Hang(const Ending& ending);
  void CutOff(const std::string& how, const std::string& reason);
  void RefineHang();
  Finding Describe(pb::Incident::Kind kind, const std::string& reason) const;
  void Locate(Finding& finding) const;
  std::string IdOfFrame(const pb::Frame& frame) const;
  void Blame(Finding& finding);
  void Settle(Finding finding);
  bool IsBusy() const { return in_session() || interrupted_; }
  bool IsSilent() const { return silence_.IsTooLong(buffered_ && !IsBusy()); }

  Account& account_;
  Silence silence_;
  Excerpt output_{0, 8 << 10};  // Since the last result.
  std::string last_line_;
  StackDump dump_;
  LastError error_;

  std::string root_;
  std::string script_;
  Stage stage_ = Stage::kIdle;
  std::uint32_t process_ = 0;
  std::vector<Running> running_;
  std::string last_;  // The last test that finished.
  std::map<std::string, std::string> last_of_worker_;
  std::map<std::string, std::size_t> lost_;  // Each lost worker's finding, until its test is named.
  std::map<std::string, pb::Outcome> marked_;  // The files that have only marks.
  std::set<std::string> failed_;               // In this session, and not to be run again.
  std::string marked_file_;
  std::string subfailed_;
  std::size_t named_ = 0;  // These two count the session's results.
  std::size_t failures_ = 0;
  bool parallel_ = false;
  bool listing_ = false;
  bool interrupted_ = false;
  bool signalled_ = false;  // Some program in this step has said that it was told to stop.
  bool totalled_ = true;

  bool buffered_ = false;
  std::multiset<std::string> open_files_;
  std::string shown_file_;
  std::set<std::string> troubled_files_;

  std::optional<Ending> rumour_;  // Counts only if the tests do not go on.
  bool explained_ = false;        // An incident accounts for all endings until the next activity.
  bool cut_ = false;              // The job's own end has been accounted for.
  std::optional<std::size_t> hang_;
  std::optional<std::size_t> unexplained_death_;  // A finding that has only an exit status.
  bool has_steps_ = false;
  std::string failed_step_;
  std::optional<Words> error_of_step_;
};

}  // namespace torchdog::importer
