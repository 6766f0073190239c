// A program that has changed the world is not started again: its counting wait ends, inexactly.
//@ flags: -pthread
//@ stdout: ran once
//@ inexact
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile int ready;
static volatile long turns;

static void *set(void *unused) {
  ready = 1;
  return unused;
}

int main(void) {
  if (mkdir("made", 0700)) return 1;
  pthread_t setter;
  pthread_create(&setter, NULL, set, NULL);
  while (!ready) turns++;
  if (rmdir("made") == 0) puts("ran once");
}
