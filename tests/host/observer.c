// Prints what could give away real time or the kind of stream: the order of threads, pointers,
// clocks, random bytes, the count of a spin and what is left on the stack.
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static volatile int started, released;
static int input;

__attribute__((noinline)) static void clear_stack(void) {
  volatile char area[1 << 15];
  for (unsigned i = 0; i < sizeof area; i++) area[i] = 0;
}

// Only a signal frame could have written this far down.
__attribute__((noinline)) static int dirty_stack(void) {
  volatile char area[1 << 15];
  int dirty = 0;
  for (unsigned i = 0; i < sizeof area - 256; i++) dirty += area[i] != 0;
  return dirty;
}

__attribute__((noinline)) static unsigned stack_hash(void) {
  volatile unsigned char area[1 << 15];
  unsigned hash = 0;
  for (unsigned i = 0; i < sizeof area; i++) hash = hash * 31 + area[i];
  return hash;
}

static void *work(void *name) {
  __atomic_add_fetch(&started, 1, __ATOMIC_SEQ_CST);
  clear_stack();
  while (!released) {}
  if (dirty_stack()) abort();
  for (int i = 0; i < 4; i++) {
    struct timespec now;
    unsigned random;
    pthread_mutex_lock(&mutex);
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (getrandom(&random, sizeof random, 0) < 0) abort();
    printf("%s %ld %x %p %p\n", (char *)name, now.tv_nsec, random, malloc(24), (void *)&now);
    pthread_mutex_unlock(&mutex);
  }
  return NULL;
}

int main(void) {
  unsigned left_by_start_up = stack_hash();
  poll((struct pollfd[]){{.fd = 0}, {.fd = 1}, {.fd = 2}}, 3, 0);
  printf("stack %x\n", left_by_start_up);
  pthread_t threads[3];
  char *names[] = {"a", "b", "c"};
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, work, names[i]);
  long turns = 0;
  while (started < 3) turns++;
  released = 1;
  while (getchar() != EOF) input++;
  for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
  printf("turns %ld, input %d, heap %p\n", turns, input, malloc(24));
}
