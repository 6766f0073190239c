// Two threads meet at a named pipe and at a file lock, which other processes could also reach.
//@ flags: -pthread
//@ stdout: hello
//@ inexact
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static void *greet(void *unused) {
  assert(flock(open(".", O_RDONLY), LOCK_EX) == 0);
  FILE *pipe = fopen("pipe", "w");
  fputs("hello\n", pipe);
  fclose(pipe);
  return unused;
}

int main(void) {
  int folder = open(".", O_RDONLY);
  assert(mkfifo("pipe", 0600) == 0 && flock(folder, LOCK_EX) == 0);
  pthread_t other;
  pthread_create(&other, NULL, greet, NULL);
  usleep(1000);
  close(folder);
  char line[16];
  fputs(fgets(line, sizeof line, fopen("pipe", "r")), stdout);
  unlink("pipe");
}
