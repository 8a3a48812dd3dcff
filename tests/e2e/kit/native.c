// Native faults, and stand-ins for GPU waits. The suites under test load this with ctypes.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile int never;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + ((double)time.tv_nsec / 1e9);
}

// Like the real calls, these burn a core while they wait.
void hipDeviceSynchronize(void) {
  while (!never) continue;
}

void hipStreamSynchronize(int milliseconds) {
  for (const double end = now() + (milliseconds / 1e3); now() < end;) continue;
}

// It has the name of the HSA runtime's own: rocr::core::Runtime::AsyncEventsLoop(void*).
void* kit_event_loop(void* unused) __asm__("_ZN4rocr4core7Runtime15AsyncEventsLoopEPv");
void* kit_event_loop(void* unused) {
  while (!never) continue;
  return unused;
}

void kit_start_event_loop(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, kit_event_loop, NULL);
}

// Nothing in this loop's variables shows that each wait returns.
void kit_wait_until_told(const char* path) {
  while (access(path, F_OK) != 0) hipStreamSynchronize(100);
}

void kit_compute(int seconds) {
  static volatile unsigned long sum;
  for (const double end = now() + seconds; now() < end;) {
    for (unsigned long i = 0; i < 100000; ++i) sum = (sum * 31) + i;
  }
}

void kit_lock_twice(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  pthread_mutex_lock(&mutex);
}

// The parent of a vfork sleeps in state D.
void kit_sleep_uninterruptibly(void) {
  // NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork)
  if (vfork() != 0) return;
  for (;;) pause();  // NOLINT(clang-analyzer-unix.Vfork)
}

void kit_write_to(volatile int* address) { *address = 1; }

static void* kit_aborting_thread(void* unused) {
  (void)unused;
  abort();
}

void kit_abort_in_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, kit_aborting_thread, NULL);
  pthread_join(thread, NULL);
}

// NOLINTNEXTLINE(misc-no-recursion)
int kit_overflow_stack(int depth) {
  volatile char frame[512];
  frame[0] = (char)depth;
  return never ? 0 : kit_overflow_stack(depth + 1) + frame[0];
}

void kit_say(const char* text) { (void)fprintf(stderr, "%s\n", text); }
