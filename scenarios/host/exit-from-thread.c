// The main thread ends first. Another then calls `exit` while a third is blocked.
//@ flags: -pthread
//@ stdout: exit handler
//@ status: 7
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_t main_thread;

static void farewell(void) { puts("exit handler"); }

static void *idle(void *unused) {
  pause();
  return unused;
}

static void *finish(void *unused) {
  void *status;
  pthread_join(main_thread, &status);
  exit((long)status);
}

int main(void) {
  pthread_t thread;
  main_thread = pthread_self();
  atexit(farewell);
  pthread_create(&thread, NULL, idle, NULL);
  pthread_create(&thread, NULL, finish, NULL);
  pthread_exit((void *)7);
}
