// Any command, from launch until its whole tree is dead, with the pytests that start beneath it.
//
// A process is judged only while no pytest beneath it is. So a stuck pytest is ended alone, and a
// wrapper or an xdist controller is not blamed for waiting on it.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "agent/capture/fault_listener.h"
#include "agent/os/kept_tree.h"
#include "agent/os/system.h"
#include "agent/supervisor/observed_pytest.h"

namespace torchdog {

class WatchedCommand {
 public:
  struct Callbacks {
    // Returns whether anyone is still reading. With `errors`, the command also gets our input.
    std::function<bool(std::string_view)> output;
    std::function<void(std::string_view)> errors;
    std::function<void(const pb::Attempt&, const pb::Incident*)> attempted;
  };

  WatchedCommand(Run& run, Roster& roster, Health& health, const pb::Launch& launch,
                 Callbacks callbacks);
  WatchedCommand(const WatchedCommand&) = delete;
  WatchedCommand& operator=(const WatchedCommand&) = delete;

  // Runs the loop until the tree is dead. Returns the command's status as a shell would give it, or
  // 0 if it was torchdog that ended it.
  int Wait();

 private:
  pb::Launch Prepare(pb::Launch launch) const;
  WatchedProcess::Callbacks ProcessCallbacks(const pb::Launch& launch);
  KeptTree::Callbacks TreeCallbacks(const pb::Launch& launch);

  void Tick();
  bool IsShielded(Pid pid) const;
  void CutOff(const std::string& reason);
  void KillLeftovers();
  void Kill();
  void Investigate(WatchedProcess& process);
  void OnCleared(const std::vector<Pid>& survivors);

  void OnConnection(std::unique_ptr<Stream> link, Pid peer);
  void DrainMessages();
  void OnFault(const pb::CaptureRequest::Held& held, std::shared_ptr<Stream> hold);
  void OnOutput(std::string_view bytes);
  void DrainOutput();
  void OnExit(const KeptTree::Exit& exit);

  Run& run_;
  Roster& roster_;
  Health& health_;
  Callbacks callbacks_;
  DeviceIds devices_;
  int status_ = 0;
  bool unread_ = false;
  std::optional<Seconds> exited_at_;
  bool ending_ = false;
  bool cleared_ = false;
  std::size_t snapshots_awaited_ = 0;
  CappedText output_;
  bool in_output_ = false;

  ScratchFolder scratch_;
  WatchedProcess process_;
  std::map<Pid, ObservedPytest> pytests_;
  Listener listener_;
  FaultListener faults_;
  KeptTree tree_;
};

}  // namespace torchdog
