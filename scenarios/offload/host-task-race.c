// A host task reads the result of a target task without depending on it.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ flaky: Assertion `seen == 42' failed
#include <assert.h>
#include <unistd.h>

int result, seen;

int main(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp target nowait map(from : result) depend(out : result)
    result = 42;

    // Other work, which usually takes longer than the kernel.
    usleep(2000);

#ifdef FIXED
#pragma omp task depend(in : result)
#else
#pragma omp task
#endif
    seen = result;
  }
  assert(seen == 42);
}
