#include "common/display/incident_view.h"

#include <gmock/gmock.h>

#include "tests/support/frames.h"

namespace torchdog {
namespace {

pb::IncidentView::Thread SeenInView(const std::vector<pb::Frame>& stack) {
  pb::Incident incident;
  pb::Process& process = *incident.mutable_snapshot()->add_processes();
  process.set_pid(10);
  *process.add_threads() = frames::Thread(stack);
  return ViewOf(incident, frames::Rules()).threads(0);
}

TEST(IncidentView, KeepsTheCallIntoTheSystemAndFoldsTheRest) {
  using View = pb::IncidentView;
  const View::Thread thread = SeenInView(
      {frames::Libc("futex"), frames::Libc("sem_wait"), frames::Interpreter("acquire_timed"),
       frames::Python("wait", "/usr/lib/python3.12/threading.py"), frames::Libc("qsort"),
       frames::Python("load"), frames::Pytest()});
  EXPECT_THAT(thread.weights(),
              testing::ElementsAre(View::WEIGHT_NOISE, View::WEIGHT_MINOR, View::WEIGHT_NOISE,
                                   View::WEIGHT_MINOR, View::WEIGHT_NOISE, View::WEIGHT_MEANINGFUL,
                                   View::WEIGHT_NOISE));
  EXPECT_FALSE(thread.resting());
}

TEST(IncidentView, HelpersAreResting) {
  EXPECT_TRUE(SeenInView({frames::Libc("futex"), frames::Native("pool")}).resting());
  EXPECT_TRUE(SeenInView({frames::Python("run", "/env/tqdm/_monitor.py")}).resting());
}

}  // namespace
}  // namespace torchdog
