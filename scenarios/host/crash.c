// A fault in any thread ends the program as it does natively.
//@ flags: -pthread
//@ status: 139
#include <pthread.h>

static void *store(void *nowhere) {
  *(volatile int *)nowhere = 1;
  return NULL;
}

int main(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, store, NULL);
  pthread_join(thread, NULL);
}
