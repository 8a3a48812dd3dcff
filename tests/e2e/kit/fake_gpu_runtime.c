// Stands in for a GPU runtime, or for the debug agent, under whichever name it is built.
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static volatile int never;

void hipDeviceSynchronize(void) {
  while (!never) continue;
}

void wait_for_file(const char* path) {
  while (access(path, F_OK) != 0) continue;
}

// As a runtime does after it has printed a fault.
void report_fault(void) {
  if (!never) abort();
}

int raise_signal(int number) { return raise(number) != 0; }

int hsa_init(void) {
  const char* tool = getenv("HSA_TOOLS_LIB");
  if (getenv("FAKE_AGENT_ABORTS")) abort();
  // The real one skips the tool silently, once a profiler has registered.
  if (tool && getenv("HSA_TOOLS_DISABLE_REGISTER")) dlopen(tool, RTLD_NOW);
  return 0;
}
