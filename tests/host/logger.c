// Writes to two files, and then waits in a loop that counts.
#include <pthread.h>
#include <stdio.h>

static volatile int ready;
static volatile long turns;

static void log_line(const char *path, const char *mode) {
  FILE *file = fopen(path, mode);
  fputs("line\n", file);
  fclose(file);
}

static void *set(void *unused) {
  ready = 1;
  return unused;
}

int main(void) {
  log_line("appended", "a");
  log_line("replaced", "w");
  pthread_t setter;
  pthread_create(&setter, NULL, set, NULL);
  while (!ready) turns++;
}
