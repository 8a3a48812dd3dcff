#include "agent/watchdog/deadlock.h"

#include "common/text.h"

namespace torchdog {

std::optional<std::uint64_t> DeadlockFingerprint(const FrameRules& rules,
                                                 const pb::Snapshot& sample,
                                                 std::uint32_t ignore_alarm_of) {
  std::optional<std::uint64_t> fingerprint;
  for (const pb::Process& process : sample.processes()) {
    if (process.alarm() && process.pid() != ignore_alarm_of) return std::nullopt;
    for (const pb::Thread& thread : process.threads()) {
      if (rules.IsHarnessThread(process, thread)) continue;
      if (thread.state() != pb::Thread::STATE_SLEEPING || !thread.wait().untimed() ||
          !thread.wait().internal()) {
        return std::nullopt;
      }
      fingerprint =
          CombineHash(CombineHash(fingerprint.value_or(0), thread.tid()), thread.sleeps());
    }
  }
  return fingerprint;
}

}  // namespace torchdog
