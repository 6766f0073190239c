// The loop covers the whole array, but only its first half is on the device.
//@ flags: -fopenacc
//@ stderr: kernel main$_omp_fn$0, block (
#include <stdlib.h>

int main(void) {
  int n = 100, *values = malloc(n * sizeof(int));
#pragma acc parallel loop copyout(values[0 : n / 2])
  for (int i = 0; i < n; i++)
    values[i] = i; //~ out-of-bounds: writes 4 bytes
}
