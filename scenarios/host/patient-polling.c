// Loops that sleep many times still end when they should, and no sleep is cut short.
//@ flags: -pthread
//@ stdout: counted for 10 s
//@ stdout: told after 100 s
//@ explore: 3
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static volatile int told;

static void *tell(void *unused) {
  sleep(100);
  told = 1;
  return unused;
}

int main(void) {
  time_t start = time(NULL);
  pthread_t other;
  pthread_create(&other, NULL, tell, NULL);
  for (int i = 0; i < 10000; i++) usleep(1000);
  printf("counted for %ld s\n", time(NULL) - start);
  while (!told) usleep(1000);
  printf("told after %ld s\n", time(NULL) - start);
}
