// One variant's part of a run, while it is open or is being added to. All that it must not forget
// is written as it happens. Leases are not: after a restart, members say what they hold.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/verdict.h"
#include "proto/view_api.pb.h"
#include "server/fleet/incident_log.h"
#include "server/fleet/session.h"
#include "server/fleet/shared_work.h"

namespace torchdog {

inline constexpr const char* kCancelled = "the run was cancelled";

class Cell {
 public:
  struct Facts {
    RowId id = 0;
    RowId run = 0;
    std::string key;
    int priority = 0;
    std::optional<Labels> variant;
    std::optional<Labels> wanted;
    std::optional<Seconds> expire;
    std::size_t most_runners = 0;
  };

  // What becomes of a standing agent's place in the pool.
  enum class Call { kStay, kLeaveIfIdle, kLeave };

  Cell(Store& store, RowId id, Seconds now);
  Cell(const Cell&) = delete;
  Cell& operator=(const Cell&) = delete;

  Facts& facts() { return facts_; }
  const Facts& facts() const { return facts_; }
  const Session& session(Seat seat) const { return sessions_.at(seat); }
  bool finished() const { return state_ == pb::STATE_FINISHED; }
  // A member has found its files.
  bool begun() const { return work_.has_value(); }
  // What a runner must have to join. One that left before it found any files settles nothing.
  const std::optional<Labels>& SettledVariant() const;
  bool WantsRunners() const;
  std::size_t LiveSessions() const;
  void AddActivity(Seconds now, pb::Activity& to) const;

  Seat Admit(const pb::RunStarted& started);
  // The request must be the session's next, and have passed CheckEvents.
  void Sync(Seat seat, const pb::SyncRequest& request, Call call, Seconds now,
            pb::SyncReply& reply);
  void Heard(Seat seat, Seconds now) { sessions_.at(seat).heard = now; }
  // Gives up the sessions that have been silent for too long, and moves work about.
  void Tick(Seconds now, Seconds lease_timeout);

  void ExplainWait(const std::string& why);
  void CutShort(const std::string& why);

 private:
  void Apply(Session& session, const pb::Event& event, Seconds now);
  void OnFiles(Session& session, const pb::FilesFound& found);
  void OnTests(Session& session, const pb::FileCollected& collected, Seconds now);
  void OnAttempt(Session& session, const pb::Event& event, Seconds now);
  void OnExcused(Session& session, const pb::Attempt& attempt, EntryId entry);
  void NumberKnown(Session& session, const Texts& names);
  void Refuse(Session& session, const std::string& why);
  void Leave(Session& session, const pb::RunFinished& how);
  void Lose(Session& session, const std::string& why, bool last_words);
  void Convict(const Session& session, pb::Incident incident, EntryId culprit);

  void Serve(Session& session, const pb::PoolRequest& request, Call call, Seconds now,
             pb::PoolReply& reply);
  void AddOutcome(pb::PoolReply& reply) const;
  bool HasMembers() const;
  bool AwaitsMembers() const;
  std::string Line() const;
  Verdict Judge() const;
  Verdict JudgeOutcomes() const;
  // Works out the state and the verdict, and stores whatever has changed.
  void Review();

  Store& store_;
  Facts facts_;
  Roll roll_;
  IncidentLog incidents_;
  std::vector<Session> sessions_;
  std::optional<SharedWork> work_;
  pb::State state_ = pb::STATE_WAITING;
  std::string stopped_;
  std::string cut_short_;
  std::string waiting_;
  std::map<EntryId, Seat> excused_;  // Where each of these tests first met a broken GPU.
  bool changed_ = false;
};

}  // namespace torchdog
