// Threads take turns by spinning on plain memory, in loops that change nothing.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { THREADS = 3, ROUNDS = 5 };
static volatile int turn;
static volatile double level;
static atomic_int arrived;
static atomic_flag lock = ATOMIC_FLAG_INIT;
static volatile int total;
static int guarded;

static int read_guarded(void) {
  while (atomic_flag_test_and_set(&lock)) {}
  int value = guarded;
  atomic_flag_clear(&lock);
  return value;
}

static void *take_turns(void *argument) {
  int self = (long)argument;
  for (int round = 0; round < ROUNDS; round++) {
    while (turn % THREADS != self) {}
    total += self + 1;
    turn++;
  }
  while (level < self) {}
  level = self + 1;

  // This loop holds a lock for part of each turn, which the others need.
  while (read_guarded() != THREADS - 1 - self) {}
  while (atomic_flag_test_and_set(&lock)) {}
  guarded++;
  atomic_flag_clear(&lock);

  arrived++;
  while (arrived < THREADS)
    for (int i = 0; i < 4; i++) __builtin_ia32_pause();
  return NULL;
}

int main(void) {
  pthread_t threads[THREADS];
  for (long i = 1; i < THREADS; i++) pthread_create(&threads[i], NULL, take_turns, (void *)i);
  take_turns(0);
  for (int i = 1; i < THREADS; i++) pthread_join(threads[i], NULL);
  printf("total %d, level %g, guarded %d\n", total, level, guarded);
}
