// Every clock, sleep and timeout is on one virtual time, so hours pass at once.
//@ flags: -pthread
//@ stdout: began 2030-01-01 00:00
//@ stdout: sleep 3600
//@ stdout: condition 600
//@ stdout: semaphore 60
//@ stdout: poll 30
//@ stdout: select 20
//@ stdout: busy wait 2
//@ stdout: alarm 5
//@ stdout: clocks agree on 4317
//@ explore: 10
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

static double mark;

static void lap(const char *what) {
  printf("%s %.0f\n", what, now() - mark);
  mark = now();
}

static struct timespec *in(int seconds) {
  static struct timespec time;
  timespec_get(&time, TIME_UTC);
  time.tv_sec += seconds;
  return &time;
}

static void ignore(int signal) { (void)signal; }

int main(void) {
  char date[32];
  time_t start = time(NULL);
  strftime(date, sizeof date, "%F %R", gmtime(&start));
  printf("began %s\n", date);
  mark = now();

  sleep(3600);
  lap("sleep");
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_mutex_lock(&mutex);
  assert(pthread_cond_timedwait(&never, &mutex, in(600)) == ETIMEDOUT);
  lap("condition");
  sem_t empty;
  sem_init(&empty, 0, 0);
  assert(sem_timedwait(&empty, in(60)) == -1 && errno == ETIMEDOUT);
  lap("semaphore");
  int ends[2];
  assert(pipe(ends) == 0);
  assert(poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, 30000) == 0);
  lap("poll");
  assert(select(0, NULL, NULL, NULL, &(struct timeval){20, 0}) == 0);
  lap("select");
  while (now() < mark + 2) {}
  lap("busy wait");
  signal(SIGALRM, ignore);
  alarm(5);
  assert(sleep(100) >= 94);
  lap("alarm");

  struct timeval day;
  struct timespec raw;
  struct rusage usage;
  gettimeofday(&day, NULL);
  syscall(SYS_clock_gettime, CLOCK_REALTIME, &raw);
  getrusage(RUSAGE_SELF, &usage);
  long elapsed = time(NULL) - start;
  assert(day.tv_sec - start == elapsed && raw.tv_sec - start == elapsed);
  assert(clock() / CLOCKS_PER_SEC == elapsed && usage.ru_utime.tv_sec == elapsed);
  printf("clocks agree on %ld\n", elapsed);
}
