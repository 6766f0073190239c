// Each thread waits for the other's flag before it sets its own.
//@ flags: -pthread
//@ stderr: main thread spins on memory that nothing changes
#include <pthread.h>

static volatile int ping, pong;

static void *answer(void *unused) {
  while (!ping) {} //~ hang:
  pong = 1;
  return unused;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, answer, NULL);
  while (!pong) {} //~ hang:
  ping = 1;
}
