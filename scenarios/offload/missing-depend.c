// The second target task reads what the first writes, and no dependence orders them. GCC's own
// runtime runs both at once, in program order, so there the mistake never shows.
//@ flags: -fopenmp
//@ options: --runtime builtin
//@ flaky: Assertion `doubled[i] == 2 * i' failed
#include <assert.h>

#define N 16
int values[N], doubled[N];

int main(void) {
#pragma omp target data map(to : values) map(from : doubled)
  {
#pragma omp target nowait depend(out : values)
    for (int i = 0; i < N; i++)
      values[i] = i;

#ifdef FIXED
#pragma omp target nowait depend(in : values)
#else
#pragma omp target nowait
#endif
    for (int i = 0; i < N; i++)
      doubled[i] = 2 * values[i];

#pragma omp taskwait
  }
  for (int i = 0; i < N; i++)
    assert(doubled[i] == 2 * i);
}
