// Under `torchdog exec`, keeps pytest able to find the plugin. A wrapper script may replace
// PYTHONPATH or turn off pytest's entry points, and this runs after it, in each new program.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/shim/fault_report.h"

static void add_to_list(const char* variable, const char* item, const char* separator) {
  const char* list = getenv(variable);
  if (!list) list = "";
  char* longer = NULL;
  if (strstr(list, item) || asprintf(&longer, "%s%s%s", list, *list ? separator : "", item) < 0) {
    return;
  }
  // bash has a setenv of its own, which is not ready before main.
  int (*set)(const char*, const char*, int) = NULL;
  *(void**)&set = dlsym(RTLD_NEXT, "setenv");
  set(variable, longer, 1);
  free(longer);
}

__attribute__((constructor)) static void offer_plugin(void) {
  const char* folder = getenv(TORCHDOG_PLUGIN_VARIABLE);
  if (!folder) return;
  add_to_list("PYTHONPATH", folder, ":");
  const char* no_entry_points = getenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD");
  if (no_entry_points && *no_entry_points) {
    add_to_list("PYTEST_PLUGINS", "torchdog_plugin.watch", ",");
  }
}
