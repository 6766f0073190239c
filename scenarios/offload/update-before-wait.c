// A synchronous update fetches data that an async kernel may not have written yet. GCC's own
// runtime makes every synchronous directive wait for all queues, which OpenACC does not promise.
//@ flags: -fopenacc
//@ options: --runtime builtin
//@ flaky: Assertion `values[i] == i' failed
#include <assert.h>

#define N 64
int values[N];

int main(void) {
#pragma acc enter data copyin(values)
#pragma acc parallel loop async(1)
  for (int i = 0; i < N; i++)
    values[i] = i;
#ifdef FIXED
#pragma acc wait(1)
#endif
#pragma acc update self(values)
  for (int i = 0; i < N; i++)
    assert(values[i] == i);
}
