// A wake may pick any of the waiters, and this program counts on the oldest.
//@ flags: -pthread
//@ flaky: woken == 0
#include <assert.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

static sem_t turn[2], done;
static long woken;

static void *waiter(void *number) {
#ifdef FIXED
  sem_wait(&turn[(long)number]);
#else
  sem_wait(&turn[0]);
#endif
  woken = (long)number;
  sem_post(&done);
  return NULL;
}

int main(void) {
  sem_init(&turn[0], 0, 0), sem_init(&turn[1], 0, 0), sem_init(&done, 0, 0);
  for (long i = 0; i < 2; i++) {
    pthread_t thread;
    pthread_create(&thread, NULL, waiter, (void *)i);
    sleep(1);
  }
  sem_post(&turn[0]);
  sem_wait(&done);
  assert(woken == 0);
}
