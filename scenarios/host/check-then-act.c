// Each access is locked, but the check and the withdrawal are not one step.
//@ flags: -pthread
//@ flaky: balance >= 0
#include <assert.h>
#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int balance = 100;

static void *withdraw(void *unused) {
  pthread_mutex_lock(&mutex);
  int covered = balance >= 70;
#ifndef FIXED
  pthread_mutex_unlock(&mutex);
  pthread_mutex_lock(&mutex);
#endif
  if (covered) balance -= 70;
  pthread_mutex_unlock(&mutex);
  return unused;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, withdraw, NULL);
  withdraw(NULL);
  pthread_join(other, NULL);
  assert(balance >= 0);
}
