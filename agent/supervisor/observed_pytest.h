// A pytest that something else started, beneath a watched command. It takes no orders.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "agent/supervisor/roster.h"
#include "agent/supervisor/watched_process.h"

namespace torchdog {

class ObservedPytest {
 public:
  struct Callbacks {
    // Delivers the command's output that has not been read yet.
    std::function<void()> drain_output;
    std::function<void(const pb::Attempt&, const pb::Incident*)> attempted;
  };

  // `adopter` is the process that the command's orphans go to.
  ObservedPytest(Run& run, Roster& roster, Pid pid, Pid adopter, Callbacks callbacks);
  ObservedPytest(const ObservedPytest&) = delete;
  ObservedPytest& operator=(const ObservedPytest&) = delete;

  bool gone() const { return state_ == State::kGone; }
  bool was_stuck() const { return !killed_.empty(); }
  bool IsBeneath(Pid pid) const;
  // Whether it answers for its own progress. An xdist worker does not between tests, when it waits
  // for its controller.
  bool IsJudged() const;
  WatchedProcess& process() { return process_; }

  // The plugin connects again if a test closes its descriptor.
  void Connect(std::unique_ptr<Stream> link);
  void DrainMessages();
  // The command's output, of which this process's is a part.
  void OnOutput(std::string_view bytes);

  // Must be called several times a second. `shielded` if a pytest beneath it is being judged.
  void Tick(bool shielded);
  void Ended(const WatchedProcess::Death& death);
  // Nothing that it says counts any more.
  void Forget();

 private:
  enum class State { kLive, kDying, kGone };

  WatchedProcess::Callbacks ProcessCallbacks();
  void HandleMessages();
  void OnMessage(const Message& message);
  void BeginActivity(const Message& message);
  void OnUncollected(const Message& message);
  std::string IdOf(const std::string& node) const;
  void EndImport();
  void Kill();

  Run& run_;
  Roster& roster_;
  Pid pid_;
  WorkerId id_;
  Callbacks callbacks_;
  std::vector<Pid> ancestors_;
  State state_ = State::kLive;
  std::vector<Pid> killed_;
  Seconds killed_at_{0};

  pb::Invocation invocation_;
  bool led_ = false;        // By an xdist controller.
  bool uncaptured_ = true;  // What native code writes goes to the command's output.
  std::map<std::string, std::string, std::less<>> file_names_;  // The roster's, by its own.
  std::vector<std::string> listing_;
  std::optional<EntryId> last_started_;
  CappedText output_;
  std::string_view arriving_;

  MessageReader messages_;
  bool handling_ = false;
  WatchedProcess process_;
  std::unique_ptr<Stream> link_;
};

}  // namespace torchdog
