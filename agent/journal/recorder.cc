#include "agent/journal/recorder.h"

namespace torchdog {

Recorder::Recorder(const Path& journal, std::function<Seconds()> clock)
    : writer_(journal), clock_(std::move(clock)) {}

void Recorder::Record(pb::Event event) {
  const auto time = std::chrono::duration_cast<std::chrono::milliseconds>(clock_());
  event.set_time_ms(static_cast<std::uint64_t>(time.count()));
  ledger_.Apply(event, writer_.Append(event));
  // Nobody is told of an incident that a kill could still lose.
  if (event.has_incident()) Flush();
  if (observer_) observer_(event);
}

}  // namespace torchdog
