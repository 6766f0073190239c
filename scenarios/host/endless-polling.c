// Both threads poll politely, for flags that nobody sets.
//@ flags: -pthread
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

static volatile int ping, pong;
static volatile long naps;

static void *answer(void *unused) {
  while (!ping) sched_yield(); //~ hang:
  pong = 1;
  return unused;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, answer, NULL);
  while (!pong) usleep(1000), naps++; //~ hang:
  ping = 1;
}
