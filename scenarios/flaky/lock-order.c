// Two transfers lock the same two accounts, each beginning with its own source.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ flaky: waits for an OpenMP lock that thread 1 holds
#include <omp.h>

static omp_lock_t locks[2];
static int balances[2] = {10, 10};

static void transfer(int from, int to) {
#ifdef FIXED
  int first = from < to ? from : to;
#else
  int first = from;
#endif
  omp_set_lock(&locks[first]);
  omp_set_lock(&locks[1 - first]);
  balances[from]--;
  balances[to]++;
  omp_unset_lock(&locks[1 - first]);
  omp_unset_lock(&locks[first]);
}

int main(void) {
  omp_init_lock(&locks[0]);
  omp_init_lock(&locks[1]);
#pragma omp parallel num_threads(2)
  transfer(omp_get_thread_num(), 1 - omp_get_thread_num());
  return balances[0] != 10;
}
