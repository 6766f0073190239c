// The signal comes before the wait, and the pipe that the other thread reads is never written.
//@ flags: -pthread
//@ stderr: main thread waits on a condition variable
//@ stderr: thread 1 waits to read from file descriptor
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t started = PTHREAD_COND_INITIALIZER;
static int ends[2];

static void *serve(void *unused) {
  char request;
  pthread_cond_signal(&started);
  return read(ends[0], &request, 1) == 1 ? unused : NULL; //~ deadlock:
}

int main(void) {
  pthread_t server;
  if (pipe(ends)) return 2;
  pthread_create(&server, NULL, serve, NULL);
  sleep(1);
  pthread_mutex_lock(&mutex);
  pthread_cond_wait(&started, &mutex); //~ deadlock:
}
