// Two threads take two mutexes in opposite orders, while the main thread waits for one of them.
//@ flags: -pthread
//@ stderr: thread 1 waits for a mutex that thread 2 holds
//@ stderr: thread 2 waits for a mutex that thread 1 holds
//@ stderr: main thread waits for thread 1 to end
#include <pthread.h>

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;

static void *left_first(void *unused) {
  pthread_mutex_lock(&left);
  pthread_barrier_wait(&both);
  pthread_mutex_lock(&right); //~ deadlock:
  return unused;
}

static void *right_first(void *unused) {
  pthread_mutex_lock(&right);
  pthread_barrier_wait(&both);
  pthread_mutex_lock(&left); //~ deadlock:
  return unused;
}

int main(void) {
  pthread_t first, second;
  pthread_barrier_init(&both, NULL, 2);
  pthread_create(&first, NULL, left_first, NULL);
  pthread_create(&second, NULL, right_first, NULL);
  pthread_join(first, NULL); //~ deadlock:
}
