// The child of a fork has none of its parent's idle threads, and makes its own.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ inexact
//@ native: 100
#include <assert.h>
#include <sys/wait.h>
#include <unistd.h>

static int team_size(void) {
  int size = 0;
#pragma omp parallel num_threads(3) reduction(+ : size)
  size++;
  return size;
}

int main(void) {
  int status;
  assert(team_size() == 3);
  if (fork() == 0)
    _exit(team_size());
  wait(&status);
  assert(WIFEXITED(status) && WEXITSTATUS(status) == 3);
}
