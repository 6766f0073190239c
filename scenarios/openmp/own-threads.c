// Threads of the program's own each lead teams, nested ones too. Threadprivate values last from one
// region to the next, and a team's threads end with the thread that made them.
//@ flags: -fopenmp -pthread
//@ options: --runtime builtin
//@ explore: 100
//@ native: 100
#include <assert.h>
#include <omp.h>
#include <pthread.h>

static int mine;
#pragma omp threadprivate(mine)

static void *lead(void *unused) {
  int inner = 0;
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(3)
  mine = 1 + omp_get_thread_num();
#pragma omp parallel num_threads(3) reduction(+ : inner)
  {
    assert(mine == 1 + omp_get_thread_num());
#pragma omp parallel num_threads(2) reduction(+ : inner)
    inner += omp_get_ancestor_thread_num(1) + omp_get_active_level();
  }
  assert(inner == 18);
  return unused;
}

int main(void) {
  pthread_t other;
  pthread_create(&other, NULL, lead, NULL);
  lead(NULL);
  pthread_join(other, NULL);
  // The process ends only when its last thread does.
  pthread_exit(NULL);
}
