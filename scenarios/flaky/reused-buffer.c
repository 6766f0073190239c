// The host fills a buffer with the next batch while the copy of the last may not have read it.
//@ flags: -fopenacc
//@ flaky: Assertion `totals[i] == 1 + 2 + 3' failed
#include <assert.h>

#define N 64
int buffer[N], totals[N];

int main(void) {
#pragma acc data create(buffer) copy(totals)
  {
    for (int batch = 1; batch <= 3; batch++) {
#ifdef FIXED
#pragma acc wait(1)
#endif
      for (int i = 0; i < N; i++)
        buffer[i] = batch;

#pragma acc update device(buffer) async(1)
#pragma acc parallel loop async(1)
      for (int i = 0; i < N; i++)
        totals[i] += buffer[i];
    }
#pragma acc wait(1)
  }
  for (int i = 0; i < N; i++)
    assert(totals[i] == 1 + 2 + 3);
}
