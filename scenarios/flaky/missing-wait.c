// Queue 2 reads what queue 1 writes, and nothing orders them.
//@ flags: -fopenacc
//@ flaky: Assertion `doubled[i] == 2 * i' failed
#include <assert.h>

#define N 64
int values[N], doubled[N];

int main(void) {
#pragma acc data copyin(values) copyout(doubled)
  {
#pragma acc parallel loop async(1)
    for (int i = 0; i < N; i++)
      values[i] = i;

#ifdef FIXED
#pragma acc wait(1) async(2)
#endif

#pragma acc parallel loop async(2)
    for (int i = 0; i < N; i++)
      doubled[i] = 2 * values[i];

#pragma acc wait
  }
  for (int i = 0; i < N; i++)
    assert(doubled[i] == 2 * i);
}
