// A worker does real work until it is told to stop, with no call that could give way.
//@ flags: -pthread
//@ stdout: the worker stopped
//@ explore: 3
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static volatile int stop;
static unsigned histogram[64];

static void *work(void *unused) {
  unsigned state = 1;
  while (!stop) {
    state = state * 1664525 + 1013904223;
    if (state >> 31) histogram[state >> 8 & 63]++;
  }
  return unused;
}

int main(void) {
  pthread_t worker;
  pthread_create(&worker, NULL, work, NULL);
  usleep(300000);
  stop = 1;
  pthread_join(worker, NULL);
  if (histogram[0] + histogram[1] + histogram[2]) puts("the worker stopped");
}
