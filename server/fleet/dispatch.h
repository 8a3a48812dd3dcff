// The standing agents, and which cell each is to work on. An agent says what it is doing each time
// that it calls, so an assignment that goes astray is simply made again.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "server/fleet/cell.h"

namespace torchdog {

class Dispatch {
 public:
  using Cells = std::span<const Cell* const>;

  // A runner that is silent for `timeout` is offline. It is also the pause after a failed try.
  Dispatch(Store& store, Seconds timeout, Seconds now);

  // `open` are the cells of matrices that have not ended. These throw UsageError or Refusal.
  pb::PollReply Poll(const pb::PollRequest& request, Cells open, Seconds now);
  void Drain(const pb::DrainRequest& request);
  void Tick(Seconds now);

  // For a runner that is in the pool of `cell`.
  Cell::Call CallFor(const std::string& name, const Cell& cell, Cells open) const;

  struct Prospect {
    enum Kind {
      kServed,    // A runner has it, or will when one is free.
      kUnserved,  // None that is connected and fit can take it.
      kHopeless,  // All that could have tried and failed.
    };
    Kind kind;
    std::string why;  // It is waiting.
  };
  Prospect ProspectOf(const Cell& cell) const;

 private:
  struct Failures {
    int count = 0;
    std::string last;
    Seconds not_before{0};  // What made it fail, such as an index that is down, may pass.
  };

  struct Match {
    std::optional<Labels> variant;
    std::optional<std::string> environment;
  };

  struct Runner {
    bool IsFit() const { return online && fault.empty() && !drained; }
    bool MayBeForgotten() const { return !online && !drained; }
    bool IsTakenFrom(const std::string& caller) const;
    bool HasFailed(RowId at) const;
    bool MayTry(RowId at, Seconds now) const;
    // The one that it would serve that cell with.
    const std::optional<std::string>& EnvironmentOf(const Cell& open) const;

    std::string instance;
    pb::Offer offer;
    std::size_t offer_bytes = 0;  // In memory.
    std::string fault;
    std::optional<std::string> drained;
    RowId cell = 0;
    std::string run;
    bool online = false;
    Seconds heard{0};
    std::map<RowId, Failures> failures;
    std::optional<std::uint64_t> saved;      // A hash of what the database has.
    mutable std::map<RowId, Match> matches;  // Each idle poll asks again about every open cell.
  };

  using Runners = std::map<std::string, Runner>;

  // For this runner's new offer. Throws UsageError if there is none to be had.
  void MakeRoom(const std::string& name, std::size_t offer_bytes);
  Runners::iterator Forget(Runners::iterator runner);
  const Cell* Choose(const Runner& runner, Cells open, RowId except) const;
  void Save(const std::string& name, Runner& runner);

  Store& store_;
  Seconds timeout_;
  Seconds now_;
  Runners runners_;
};

}  // namespace torchdog
