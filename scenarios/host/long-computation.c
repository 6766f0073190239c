// Threads that only compute are never interrupted, however long they take.
//@ flags: -fopenmp -O0
//@ stdout: b3183e00
#include <stdio.h>

static int verbose;

int main(void) {
  unsigned total = 0;
#pragma omp parallel num_threads(2) reduction(+ : total)
  for (unsigned i = 0; i < 200000000; i++) {
    if (verbose) puts("adding");
    total += i;
  }
  printf("%x\n", total);
}
