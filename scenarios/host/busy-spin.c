// The flag is on the waiter's own stack, and each turn of the wait branches and clears a buffer.
//@ flags: -pthread -O2 -mstringop-strategy=rep_8byte
//@ stdout: done
#include <pthread.h>
#include <stdio.h>
#include <string.h>

char scratch[320];
static volatile long sevenths;

static void *finish(void *done) {
  *(volatile int *)done = 1;
  return NULL;
}

int main(void) {
  volatile int done = 0;
  pthread_t other;
  pthread_create(&other, NULL, finish, (void *)&done);
  for (long turn = 0; !done; turn++) {
    memset(scratch, 0, sizeof scratch);
    __asm__ volatile("" ::: "memory");
    if (turn % 7 == 0) sevenths++;
  }
  puts("done");
}
