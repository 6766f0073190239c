// Handlers, masks and signal stacks behave as they do natively, also for the signals that the
// simulator uses itself.
//@ flags: -pthread
//@ explore: 50
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

static volatile sig_atomic_t seen[65];
static pthread_t handler_thread;
static sigjmp_buf recovery;
static char signal_stack[1 << 16];
static int ends[2], cleaned;
static sem_t never;

static void count(int signal) { seen[signal]++, handler_thread = pthread_self(); }

static void handle(int signal, void (*handler)(int), int flags) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, now;
  assert(sigaction(signal, &action, NULL) == 0);
  assert(sigaction(signal, NULL, &now) == 0 && now.sa_handler == handler);
}

static void recover(int signal) {
  char here;
  assert(&here > signal_stack && &here < signal_stack + sizeof signal_stack);
  siglongjmp(recovery, signal);
}

static int overflow(volatile int depth) {
  volatile char frame[4096];
  frame[0] = depth;
  return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

static void *read_byte(void *unused) {
  char byte;
  return (void *)(long)(read(ends[0], &byte, 1) == 1 ? 0 : errno);
}

static long interrupt_read(int flags) {
  pthread_t reader;
  void *result;
  handle(SIGUSR1, count, flags);
  pthread_create(&reader, NULL, read_byte, NULL);
  sleep(1);
  pthread_kill(reader, SIGUSR1);
  sleep(1);
  assert(pthread_equal(handler_thread, reader));
  if (flags & SA_RESTART) assert(write(ends[1], "x", 1) == 1);
  pthread_join(reader, &result);
  return (long)result;
}

static void *accept_signal(void *set) {
  int signal;
  sigwait(set, &signal);
  return (void *)(long)signal;
}

static void clean(void *unused) { cleaned++; }

static void *wait_for_ever(void *unused) {
  pthread_cleanup_push(clean, NULL);
  sem_wait(&never);
  pthread_cleanup_pop(0);
  return unused;
}

static void *spin_until_signalled(void *unused) {
  while (!seen[SIGHUP]) {}
  return unused;
}

int main(void) {
  sigset_t all, none, now;
  sigfillset(&all), sigemptyset(&none);
  int signals[] = {SIGUSR2, SIGSYS, SIGTRAP, SIGSTKFLT, SIGRTMIN};
  for (int i = 0; i < 5; i++) {
    handle(signals[i], count, 0);
    raise(signals[i]);
    assert(seen[signals[i]] == 1);
    sigprocmask(SIG_SETMASK, &all, NULL);
    kill(getpid(), signals[i]);
    sigprocmask(SIG_SETMASK, NULL, &now);
    assert(sigismember(&now, signals[i]) && seen[signals[i]] == 1);
    sigprocmask(SIG_SETMASK, &none, NULL);
    assert(seen[signals[i]] == 2);
  }
  __asm__ volatile("int3");
  assert(seen[SIGTRAP] == 3);

  sigprocmask(SIG_SETMASK, &all, NULL);
  raise(SIGUSR2);
  assert(sigsuspend(&none) == -1 && errno == EINTR && seen[SIGUSR2] == 3);
  sigprocmask(SIG_SETMASK, NULL, &now);
  assert(sigismember(&now, SIGUSR2));

  pthread_t thread;
  void *result;
  pthread_create(&thread, NULL, accept_signal, &all);
  kill(getpid(), SIGTERM);
  pthread_join(thread, &result);
  assert((long)result == SIGTERM);
  sigprocmask(SIG_SETMASK, &none, NULL);

  assert(pipe(ends) == 0);
  assert(interrupt_read(0) == EINTR && interrupt_read(SA_RESTART) == 0);

  handle(SIGHUP, count, SA_RESETHAND);
  pthread_create(&thread, NULL, spin_until_signalled, NULL);
  sleep(1);
  pthread_kill(thread, SIGHUP);
  pthread_join(thread, NULL);
  assert(signal(SIGHUP, SIG_DFL) == SIG_DFL);

  sem_init(&never, 0, 0);
  pthread_create(&thread, NULL, wait_for_ever, NULL);
  sleep(1);
  assert(setuid(getuid()) == 0); // libc has every thread make this call, through a signal.
  pthread_cancel(thread);
  pthread_join(thread, &result);
  assert(result == PTHREAD_CANCELED && cleaned == 1);

  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  handle(SIGSEGV, recover, SA_ONSTACK);
  if (sigsetjmp(recovery, 1) != SIGSEGV) return overflow(0) + 1;
}
