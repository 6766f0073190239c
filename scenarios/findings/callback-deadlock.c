// The main thread waits for a stream while it holds a lock that the stream's callback needs.
//@ flags: -lcuda
#include <pthread.h>

#include "driver.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int finished;

static void count(void *unused) {
  pthread_mutex_lock(&lock); //~ deadlock: waits for a mutex that main thread holds
  finished++;
  pthread_mutex_unlock(&lock);
}

int main(void) {
  CUstream stream = start_driver();
  pthread_mutex_lock(&lock);
  CHECK(cuLaunchHostFunc(stream, count, NULL));
  CHECK(cuStreamSynchronize(stream)); //~ deadlock: main thread waits for queue
  pthread_mutex_unlock(&lock);
}
