// One pytest process that runs what the scheduler orders, from launch until its whole tree is dead.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "agent/capture/fault_listener.h"
#include "agent/os/kept_tree.h"
#include "agent/os/system.h"
#include "agent/supervisor/suite.h"
#include "agent/supervisor/watched_process.h"

namespace torchdog {

class Worker {
 public:
  // `changed` is called when the worker has become idle or is gone. It must not destroy the worker.
  Worker(Run& run, Suite& suite, WorkerId id, std::function<void()> changed);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  bool idle() const { return state_ == State::kIdle && !process_.faulted() && inquiries_ == 0; }
  bool gone() const { return state_ == State::kGone; }
  bool HasBrokenGpu() const;
  std::optional<RunStatus::Running> Status() const;

  void Obey(const Order& order);
  void Tick();
  // Snapshots what it is running, then kills it.
  void CutOff(const std::string& reason);
  void Kill();

 private:
  enum class State { kBusy, kIdle, kCutOff, kDying, kInvestigated, kGone };

  pb::Launch PrepareLaunch();
  WatchedProcess::Callbacks ProcessCallbacks();
  KeptTree::Callbacks TreeCallbacks();

  void OnConnection(std::unique_ptr<Stream> stream, Pid peer);
  void DrainMessages();
  void HandleMessages();
  void OnMessage(const Message& message);
  void BeginActivity(const Message& message);
  void OnReady();
  void OnImported();

  void OnOutput(std::string_view bytes);
  CappedText CurrentOutput();
  void OnExit(const KeptTree::Exit& exit);
  bool ExplainEarlyExit(int code);
  void ExplainScriptExit(EntryId script, int code);
  void KillAfterIncident();
  void OnCleared(const std::vector<Pid>& survivors);
  void OnAttempt(const pb::Attempt& attempt, const pb::Incident* incident);
  void EndInquiry();

  Run& run_;
  Suite& suite_;
  WorkerId id_;
  std::function<void()> changed_;
  State state_ = State::kBusy;

  DeviceIds devices_;
  int inquiries_ = 0;  // Into its GPUs' health. What becomes of a test waits for the answer.
  std::optional<EntryId> script_;  // The file that it was launched as, with PyTorch's launcher.
  std::optional<EntryId> importing_;
  std::optional<EntryId> rerunning_;
  Findings findings_;
  bool started_up_ = false;
  bool attempted_ = false;
  bool stopping_ = false;
  bool returned_ = false;  // pytest's main function came to its end.
  std::optional<int> usual_exit_code_;
  std::optional<std::string> last_words_;

  std::string marker_;
  OutputLog output_;
  std::uint32_t activity_ = 0;
  bool echo_ = false;
  MessageReader messages_;

  ScratchFolder scratch_;
  WatchedProcess process_;
  std::unique_ptr<Stream> link_;
  Listener listener_;
  FaultListener faults_;
  KeptTree tree_;
};

}  // namespace torchdog
