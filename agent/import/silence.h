// Whether a log had fallen silent before it was cut off, by its timestamps.
#pragma once

#include <optional>

#include "agent/import/lines.h"
#include "common/duration.h"

namespace torchdog::importer {

class Silence {
 public:
  // With no `limit`, a silence must be long for this log: longer than its tests usually take.
  explicit Silence(std::optional<Seconds> limit) : limit_(limit) {}

  void Hear(UnixTime time);
  // Work was done, so the pause before now was no hang.
  void Progress();
  void Forget() { pause_s_ = 0; }
  // The lines since the pause were ordinary output, and not a dying process's.
  void KeepOnlyLastPause() { pause_s_ = last_pause_s_; }

  UnixTime now() const { return now_; }
  // The pause just before now. What a dying process prints does not break it.
  double pause_s() const { return pause_s_; }
  // `buffered` is for a command that holds its output back until a file of tests has ended.
  bool IsTooLong(bool buffered) const;

 private:
  std::optional<Seconds> limit_;
  UnixTime now_ = 0;
  UnixTime pause_end_ = 0;
  double pause_s_ = 0;
  double last_pause_s_ = 0;
  double longest_healthy_s_ = 0;
};

}  // namespace torchdog::importer
