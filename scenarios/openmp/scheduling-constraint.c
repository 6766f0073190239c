// A task waits for its child while it holds a lock that its siblings take too. A runtime that ran
// one of those on the waiting thread would deadlock, and the specification forbids that.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ explore: 300
//@ native: 100
#include <assert.h>

int main(void) {
  int count = 0;
#pragma omp parallel num_threads(3)
#pragma omp single
  for (int i = 0; i < 8; i++) {
#pragma omp task shared(count)
#pragma omp critical
    {
#pragma omp task shared(count)
      count++;
#pragma omp taskyield
#pragma omp taskwait
#pragma omp taskgroup
#pragma omp task shared(count)
#pragma omp task shared(count)
      count++;
    }
  }
  assert(count == 16);
}
