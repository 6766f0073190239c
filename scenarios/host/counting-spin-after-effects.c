// A program that has changed the world is not started again: its counting wait ends, inexactly.
//@ flags: -pthread
//@ stdout: wrote 1 byte
//@ inexact
#include <pthread.h>
#include <stdio.h>

static volatile int ready;
static volatile long turns;

static void *set(void *unused) {
  ready = 1;
  return unused;
}

int main(void) {
  FILE *log = tmpfile();
  fputc('x', log);
  pthread_t setter;
  pthread_create(&setter, NULL, set, NULL);
  while (!ready) turns++;
  printf("wrote %ld byte\n", ftell(log));
}
