// Preloaded into every process of a worker's tree. At a fatal signal it tells the supervisor and
// waits for the snapshot, then lets the signal do what it would have done.
//
// Its handler must run before any other, because faulthandler raises the signal again and so loses
// the fault's address. It therefore interposes sigaction: the kernel always has the shim's handler,
// and the program's choice is kept in `wanted` and honoured afterwards.
//
// It is C so that it brings no libstdc++ into a process that may need a newer one.
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <ucontext.h>
#include <unistd.h>

#include "agent/shim/fault_report.h"

#define EXPORT __attribute__((visibility("default")))

enum {
  kStackBytes = 256 * 1024,  // The program's own handlers run on it too.
  kGuardBytes = 4096,
  kLongestHoldMs = 60 * 1000,
  // A JVM takes SIGSEGV all the time and recovers, so stop reporting signals that have a handler.
  kMostHandledReports = 3,
};

static const int kFatalSignals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS};

static int (*next_sigaction)(int, const struct sigaction*, struct sigaction*);
static sighandler_t (*next_signal)(int, sighandler_t);
static int (*next_pthread_create)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);

static bool armed;
static struct sigaction wanted[NSIG];
static struct sockaddr_un supervisor;
static socklen_t supervisor_length;
static unsigned long tracer;
static pthread_key_t stack_key;

static atomic_bool holding;
static int reports;
static int last_signal;

// Another library's constructor may call the functions below before ours has run.
static void find_originals(void) {
  if (next_pthread_create) return;
  *(void**)&next_sigaction = dlsym(RTLD_NEXT, "sigaction");
  *(void**)&next_signal = dlsym(RTLD_NEXT, "signal");
  *(void**)&next_pthread_create = dlsym(RTLD_NEXT, "pthread_create");
}

static bool is_watched(int number) {
  for (size_t i = 0; i < sizeof kFatalSignals / sizeof *kFatalSignals; ++i) {
    if (kFatalSignals[i] == number) return armed;
  }
  return false;
}

static void report_and_wait(const siginfo_t* info, const ucontext_t* context) {
  static const int kDwarfOrder[kFaultRegisterCount] = {
      REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
      REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  struct FaultReport report = {.tid = gettid(),
                               .signal = info->si_signo,
                               .code = info->si_code,
                               .sender = info->si_pid,
                               .address = (uint64_t)info->si_addr};
  for (int i = 0; i < kFaultRegisterCount; ++i) {
    report.registers[i] = (uint64_t)context->uc_mcontext.gregs[kDwarfOrder[i]];
  }

  const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0) return;
  if (connect(fd, (const struct sockaddr*)&supervisor, supervisor_length) == 0 &&
      send(fd, &report, sizeof report, MSG_NOSIGNAL) == (ssize_t)sizeof report) {
    // The supervisor lets go by closing the connection, which its death does too.
    struct pollfd release = {.fd = fd, .events = POLLIN};
    while (poll(&release, 1, kLongestHoldMs) < 0 && errno == EINTR) continue;
  }
  close(fd);
}

static void hold(const siginfo_t* info, const ucontext_t* context, bool handled) {
  // A second faulting thread must not kill the process while the first is being captured.
  for (int waited = 0; atomic_exchange(&holding, true); waited += 10) {
    if (waited > kLongestHoldMs) return;
    poll(NULL, 0, 10);
  }
  const bool raised_again =
      info->si_signo == last_signal && info->si_code <= 0 && info->si_pid == getpid();
  if (!raised_again && (!handled || reports < kMostHandledReports)) {
    ++reports;
    last_signal = info->si_signo;
    report_and_wait(info, context);
  }
  atomic_store(&holding, false);
}

static void on_fatal_signal(int number, siginfo_t* info, void* context) {
  // The watchdog's breakpoint stays behind if its tracer is killed.
  if (number == SIGTRAP && info->si_code == TRAP_HWBKPT) return;
  const int saved_errno = errno;
  const struct sigaction action = wanted[number];
  const bool handled = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  hold(info, context, handled);
  errno = saved_errno;

  if (!handled) {
    // The limit on core size does not stop a core that is piped to a program.
    prctl(PR_SET_DUMPABLE, 0);
    next_signal(number, SIG_DFL);
    (void)raise(number);
    return;
  }
  if (action.sa_flags & (int)SA_RESETHAND) wanted[number].sa_handler = SIG_DFL;
  if (action.sa_flags & SA_SIGINFO) {
    action.sa_sigaction(number, info, context);
  } else {
    action.sa_handler(number);
  }
}

static int install(int number) {
  struct sigaction action = wanted[number];
  // An ignored signal must really be ignored, because that lasts through exec.
  if (action.sa_handler != SIG_IGN) {
    action.sa_sigaction = on_fatal_signal;
    action.sa_flags = (action.sa_flags | SA_SIGINFO | SA_ONSTACK) & ~(int)SA_RESETHAND;
  }
  return next_sigaction(number, &action, NULL);
}

static void free_signal_stack(void* memory) {
  const stack_t none = {.ss_flags = SS_DISABLE};
  if (sigaltstack(&none, NULL) == 0) munmap(memory, kGuardBytes + kStackBytes);
}

// A thread that has overflowed its stack needs another to run the handler on.
static void give_signal_stack(void) {
  char* memory = mmap(NULL, kGuardBytes + kStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return;
  mprotect(memory, kGuardBytes, PROT_NONE);
  const stack_t stack = {.ss_sp = memory + kGuardBytes, .ss_size = kStackBytes};
  sigaltstack(&stack, NULL);
  pthread_setspecific(stack_key, memory);
}

struct ThreadStart {
  void* (*function)(void*);
  void* argument;
};

static void* torchdog_start_thread(void* pointer) {
  const struct ThreadStart start = *(struct ThreadStart*)pointer;
  free(pointer);
  give_signal_stack();
  return start.function(start.argument);
}

static void on_new_process(void) {
  // Yama lets only ancestors attach, and the inspector is a cousin. Fork does not copy this.
  prctl(PR_SET_PTRACER, tracer);
  atomic_store(&holding, false);
  reports = 0;
  last_signal = 0;
}

__attribute__((constructor)) static void arm(void) {
  find_originals();
  const char* name = getenv(TORCHDOG_FAULT_SOCKET_VARIABLE);
  const char* pid = getenv(TORCHDOG_TRACER_VARIABLE);
  if (!name || !pid || strlen(name) >= sizeof supervisor.sun_path) return;
  if (pthread_key_create(&stack_key, free_signal_stack) != 0) return;

  supervisor.sun_family = AF_UNIX;
  memcpy(supervisor.sun_path + 1, name, strlen(name));
  supervisor_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
  tracer = strtoul(pid, NULL, 10);
  on_new_process();
  pthread_atfork(NULL, NULL, on_new_process);
  give_signal_stack();
  for (size_t i = 0; i < sizeof kFatalSignals / sizeof *kFatalSignals; ++i) {
    next_sigaction(kFatalSignals[i], NULL, &wanted[kFatalSignals[i]]);
    install(kFatalSignals[i]);
  }
  armed = true;
}

EXPORT int sigaction(int number, const struct sigaction* action, struct sigaction* previous) {
  find_originals();
  if (!is_watched(number)) return next_sigaction(number, action, previous);
  const struct sigaction before = wanted[number];
  if (action) wanted[number] = *action;
  if (previous) *previous = before;
  return action ? install(number) : 0;
}

EXPORT sighandler_t signal(int number, sighandler_t handler) {
  find_originals();
  if (!is_watched(number)) return next_signal(number, handler);
  const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
  struct sigaction previous;
  return sigaction(number, &action, &previous) == 0 ? previous.sa_handler : SIG_ERR;
}

EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                          void* (*function)(void*), void* argument) {
  find_originals();
  struct ThreadStart* start = armed ? malloc(sizeof *start) : NULL;
  if (!start) return next_pthread_create(thread, attributes, function, argument);
  *start = (struct ThreadStart){function, argument};
  const int error = next_pthread_create(thread, attributes, torchdog_start_thread, start);
  if (error != 0) free(start);
  return error;
}

// A program built with AddressSanitizer otherwise refuses to start behind a preloaded library.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
EXPORT const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
