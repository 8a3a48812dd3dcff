#include "agent/supervisor/observed_pytest.h"

#include <algorithm>
#include <utility>

namespace torchdog {

ObservedPytest::ObservedPytest(Run& run, Roster& roster, Pid pid, Pid adopter, Callbacks callbacks)
    : run_(run),
      roster_(roster),
      pid_(pid),
      id_(roster.NewWorker()),
      callbacks_(std::move(callbacks)),
      ancestors_(Ancestors(pid)),
      process_(run, id_, WatchedProcess::Role::kObserved, ProcessCallbacks()) {
  FoundFamily(pid);
  process_.guard().target() = {.root = pid, .main = pid, .adopter = adopter};
}

WatchedProcess::Callbacks ObservedPytest::ProcessCallbacks() {
  return {.output =
              [this] {
                callbacks_.drain_output();
                return output_;
              },
          .command =
              [this](std::optional<EntryId> entry) {
                if (!entry) return std::string();
                return CommandFor(invocation_, roster_.PathOf(*entry, invocation_.rootdir()));
              },
          .attempted = callbacks_.attempted,
          .stuck = [this] { Kill(); },
          .recovered = [this] { HandleMessages(); }};
}

bool ObservedPytest::IsBeneath(Pid pid) const { return std::ranges::count(ancestors_, pid) > 0; }

bool ObservedPytest::IsJudged() const {
  return state_ == State::kDying || (state_ == State::kLive && (!led_ || process_.running()));
}

void ObservedPytest::Connect(std::unique_ptr<Stream> link) {
  DrainMessages();
  link_ = std::move(link);
  link_->Read([this](std::string_view bytes) {
    messages_.Add(bytes);
    HandleMessages();
  });
}

void ObservedPytest::DrainMessages() {
  if (link_) link_->Drain();
}

// Nothing says whether the bytes were written before or after the messages that are waiting, so
// both activities get them.
void ObservedPytest::OnOutput(std::string_view bytes) {
  if (!uncaptured_) return;
  output_.Add(bytes);
  arriving_ = bytes;
  DrainMessages();
  arriving_ = {};
}

void ObservedPytest::Tick(bool shielded) {
  if (state_ == State::kDying) {
    std::vector<Pid> alive;
    std::ranges::copy_if(killed_, std::back_inserter(alive), IsAlive);
    if (!alive.empty() && run_.Now() - killed_at_ < kKillPatience) return;
    if (!alive.empty()) process_.Survived(alive);
    state_ = State::kGone;
  } else if (state_ == State::kLive && !IsAlive(pid_)) {
    Ended({});
  } else if (state_ == State::kLive) {
    shielded || !IsJudged() ? process_.guard().Moved() : process_.guard().Tick();
  }
}

void ObservedPytest::Ended(const WatchedProcess::Death& death) {
  DrainMessages();
  if (state_ != State::kLive || process_.guard().convicted()) return;
  if (process_.faulted() || process_.running() || death.signal != 0) {
    process_.Crashed(death);
    // Its children would hold the GPU, and the pipes that the wrapper waits on.
    KillFamily(pid_, process_.guard().target().adopter);
  }
  Forget();
}

void ObservedPytest::Forget() {
  state_ = State::kGone;
  process_.Pause(false);
}

void ObservedPytest::HandleMessages() {
  // Recording a failure reads the command's output, which would bring us back here.
  if (std::exchange(handling_, true)) return;
  while (state_ == State::kLive && !process_.muted() && !process_.cut_off()) {
    const std::optional<Message> message = messages_.Next();
    if (!message) break;
    if (!process_.OnMessage(*message)) OnMessage(*message);
  }
  handling_ = false;
  run_.recorder().Flush();
}

void ObservedPytest::OnMessage(const Message& message) {
  const std::string& kind = message.kind();
  if (kind == "output") {
    output_.Add(message[1]);
  } else if (kind == "test") {
    listing_.push_back(IdOf(message[1]));
  } else if (kind == "listed") {
    roster_.List(id_, std::exchange(listing_, {}));
  } else if (kind == "uncollected") {
    OnUncollected(message);
  } else if (kind == "collected") {
    EndImport();
  } else if (kind == "invocation") {
    invocation_ = ToInvocation(message);
    invocation_.set_worker(id_);
    roster_.Invoked(invocation_);
  } else if (kind == "session") {
    uncaptured_ = !message[1].empty();
    led_ = !message[2].empty();
  } else {
    BeginActivity(message);
  }
}

void ObservedPytest::BeginActivity(const Message& message) {
  const std::string& kind = message.kind();
  const std::string& name = message[1];
  if (kind == "start") {
    // A rerun does not name its test again.
    if (!name.empty()) last_started_ = roster_.Test(id_, IdOf(name));
    if (!last_started_) return;
    const std::string& test = run_.ledger().entries()[*last_started_].id;
    process_.BeginTest(*last_started_, roster_.history().LongestPass(test));
  } else if (kind == "collecting") {
    EndImport();
    std::optional<EntryId> file;
    if (!name.empty()) {
      file_names_[name] = roster_.NameOf(name, message[2]);
      file = roster_.File(file_names_[name], message[2], invocation_.rootdir());
    }
    process_.BeginLoading(pb::PHASE_COLLECT, file);
  } else if (kind == "startup") {
    process_.BeginLoading(pb::PHASE_STARTUP, std::nullopt);
  } else if (kind == "leaving") {
    process_.BeginExit();
  } else {
    return;
  }
  output_ = {};
  output_.Add(arriving_);
}

void ObservedPytest::OnUncollected(const Message& message) {
  const pb::Attempt attempt = ToUncollected(message);
  const std::string name = message[1].empty() ? "." : IdOf(message[1]);
  const std::optional<EntryId> file = process_.running();
  if (!file || (name != "." && name != run_.ledger().entries()[*file].id)) {
    EndImport();
    process_.BeginLoading(pb::PHASE_COLLECT, roster_.Test(id_, name));
  }
  process_.Finish(attempt);
}

std::string ObservedPytest::IdOf(const std::string& node) const {
  const auto file = file_names_.find(FileOfTest(node));
  return file == file_names_.end() ? node : file->second + node.substr(file->first.size());
}

void ObservedPytest::EndImport() {
  const std::optional<EntryId> file = process_.running();
  if (!file || process_.phase() != pb::PHASE_COLLECT) return;
  if (IsFailure(run_.ledger().entries()[*file].outcome)) {
    pb::Attempt second_try;
    second_try.set_outcome(pb::OUTCOME_PASSED);
    process_.Finish(second_try);
  }
  roster_.Imported(id_, *file);
  process_.Pause(true);
}

void ObservedPytest::Kill() {
  state_ = State::kDying;
  killed_ = KillFamily(pid_, process_.guard().target().adopter);
  killed_at_ = run_.Now();
}

}  // namespace torchdog
