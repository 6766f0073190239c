// The host waits for queue 2, and reads a sum that queue 1 computes.
//@ flags: -fopenacc
//@ flaky: Assertion `sum == 2016' failed
#include <assert.h>

int main(void) {
  int sum = 0;
#pragma acc parallel loop reduction(+ : sum) async(1)
  for (int i = 0; i < 64; i++)
    sum += i;

#ifdef FIXED
#pragma acc wait(1)
#else
#pragma acc wait(2)
#endif
  assert(sum == 2016);
}
