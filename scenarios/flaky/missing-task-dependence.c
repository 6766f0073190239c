// Three stages of a pipeline. The last reads `scaled`, but names only `raw` in its depend clause.
// Tasks usually start in the order in which they were made, which hides that.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ flaky: Assertion `total == 33' failed
#include <assert.h>

#ifdef FIXED
#define INPUTS raw, scaled
#else
#define INPUTS raw
#endif

int main(void) {
  int raw = 0, scaled = 0, total = 0;
#pragma omp parallel
#pragma omp single
  {
#pragma omp task depend(out : raw)
    raw = 3;
#pragma omp task depend(in : raw) depend(out : scaled)
    scaled = 10 * raw;
#pragma omp task depend(in : INPUTS)
    total = raw + scaled;
  }
  assert(total == 33);
}
