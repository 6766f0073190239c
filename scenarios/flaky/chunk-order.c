// Each thread notes the last iteration that it ran, and takes that for its highest. Since OpenMP 5.0
// a dynamic schedule may give a thread its chunks in any order, unless it is `monotonic`.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ flaky: Assertion `i > latest' failed
#include <assert.h>

#ifdef FIXED
#define SCHEDULE monotonic : dynamic
#else
#define SCHEDULE dynamic
#endif

int main(void) {
#pragma omp parallel
  {
    int latest = -1;
#pragma omp for schedule(SCHEDULE)
    for (int i = 0; i < 16; i++) {
      assert(i > latest);
      latest = i;
    }
  }
}
